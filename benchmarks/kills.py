"""Kills `kgfit train` at random moments, and compares its weights with an undisturbed run's.

    python -m benchmarks.kills --kills 20

Each start may work until it begins a checkpoint, and then for a random time, so the kills spread
over the whole run. A quarter of them come at once, while that checkpoint is being written.
"""

import argparse
import contextlib
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

KGFIT = (sys.executable, "-m", "kgfit")


def compare(command: Sequence[str], folder: Path, kills: int, seed: int = 0) -> dict[str, Any]:
    """Runs `command`, a `kgfit train` without `--out`, once undisturbed and once with kills."""
    import kgfit

    calm, killed = (folder / name / "model.keras" for name in ("calm", "killed"))
    with _start(command, calm) as process:
        _wait_for_checkpoint(process, calm)
        start = time.monotonic()
    working = time.monotonic() - start

    chance, landed, mid_write = random.Random(seed), 0, 0
    for _ in range(kills):
        with _start(command, killed) as process:
            _wait_for_checkpoint(process, killed)
            time.sleep(max(chance.uniform(-1, 3), 0) * working / (2 * kills))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        landed += process.returncode == -signal.SIGKILL
        mid_write += any(killed.parent.rglob(".partial-*"))
    _start(command, killed).wait()

    first, second = kgfit.load(calm), kgfit.load(killed)
    pairs = zip(first.get_weights(), second.get_weights(), strict=True)
    log = killed.with_suffix(".log").read_text().splitlines()
    return {
        "kills": landed,
        "during_a_write": mid_write,
        "largest_difference": max(float(np.abs(a - b).max()) for a, b in pairs),
        "same_record": first.record == second.record,
        "resumed": [line for line in log if line.startswith("Resuming")],
        "files": sorted(path.name for path in killed.parent.iterdir()),
    }


def _start(command: Sequence[str], out: Path) -> subprocess.Popen:
    out.parent.mkdir(exist_ok=True)
    with out.with_suffix(".log").open("a") as log:
        arguments = [*command, "--out", str(out)]
        return subprocess.Popen(arguments, stdout=log, stderr=log, start_new_session=True)


def _wait_for_checkpoint(process: subprocess.Popen, out: Path) -> None:
    def changes() -> list[int]:
        with contextlib.suppress(FileNotFoundError):
            return [path.stat().st_mtime_ns for path in out.parent.glob("*.checkpoint-*")]
        return []

    before = changes()
    while process.poll() is None and changes() == before:
        time.sleep(0.002)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--kgfit", type=shlex.split, default=KGFIT, help="The command to test.")
    options = parser.parse_args()
    arguments = shlex.split("train countries --channels 32 --epochs 300 --patience 300 --refit")
    settings = shlex.split("--set optimizer=adam --set dropout=0.1 --set decay=0.5")
    with tempfile.TemporaryDirectory() as folder:
        result = compare([*options.kgfit, *arguments, *settings], Path(folder), options.kills)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
