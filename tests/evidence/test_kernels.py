import os
import subprocess
import sys
from pathlib import Path

import pytest

import kgfit

PROGRAM = """
import sys
import numpy as np
from kgfit.evidence.kernels import kernel

@kernel
def last(values):
    return values[-1]

print(last(np.arange(5)), len(last.stats.cache_hits), "scipy.linalg" in sys.modules)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It moves the user's cache as Linux does.")
def test_a_kernel_is_cached_for_the_user_where_its_folder_cannot_take_it(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()  # Unlike a permission, a file in the way stops root too.
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    environment["PYTHONPATH"] = str(Path(kgfit.__file__).parents[1])
    command = [sys.executable, tmp_path / "program.py"]
    first, second = (subprocess.check_output(command, env=environment, text=True) for _ in range(2))
    assert first.split()[:2] == ["4", "0"]
    assert second.split() == ["4", "1", "False"]
    assert list((tmp_path / "cache").rglob("*.nbc"))
