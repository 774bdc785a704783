import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "tune.py"


@pytest.mark.slow
def test_the_example_finds_a_model_far_above_chance(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tune.py", "--epochs", "2", "--directory", str(tmp_path)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    # Guessing among 639 entities scores 0.011.
    assert float(capsys.readouterr().out.split()[-1]) > 0.05
