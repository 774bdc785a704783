"""Kills `kgfit train` at random moments, and compares its weights with an undisturbed run's.

    python -m benchmarks.kills --kills 20

Most of a short run's time goes into starting up, so the moments are drawn from its epochs. Once a
checkpoint has passed the drawn epoch, half of the kills come within a random twentieth of a second,
and the others as soon as the next file is being written.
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
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from kgfit.inference.record import Record

KGFIT = (sys.executable, "-m", "kgfit")


def compare(command: Sequence[str], folder: Path, kills: int, seed: int = 0) -> dict[str, Any]:
    """Runs `command`, a `kgfit train` without `--out`, once undisturbed and once with kills."""
    import kgfit

    calm, killed = (folder / name / "model.keras" for name in ("calm", "killed"))
    total = 0
    with _start(command, calm) as process:
        while _runs(process):
            total = max(total, _epochs_kept(calm))
    if process.returncode:
        raise RuntimeError(calm.with_suffix(".log").read_text())

    chance, landed, mid_write = random.Random(seed), 0, 0
    # The very end is left out, where the run could finish before the signal arrives.
    for epoch in sorted(chance.sample(range(1, int(0.9 * total)), kills)):
        with _start(command, killed) as process:
            epoch = max(epoch, _epochs_kept(killed) + 1)
            while _runs(process) and _epochs_kept(killed) < epoch:
                pass
            if chance.random() < 0.5:
                time.sleep(chance.uniform(0, 0.05))
            else:
                while _runs(process, pause=0.0005) and not _is_writing(killed):
                    pass
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        landed += process.returncode == -signal.SIGKILL
        mid_write += _is_writing(killed)
    _start(command, killed).wait()

    first, second = kgfit.load(calm), kgfit.load(killed)
    pairs = zip(first.get_weights(), second.get_weights(), strict=True)
    log = killed.with_suffix(".log").read_text().splitlines()
    return {
        "kills": landed,
        "during_a_write": mid_write,
        "largest_difference": max(float(np.abs(a - b).max()) for a, b in pairs),
        "same_record": _agree(first.record, second.record),
        "resumed": [line for line in log if line.startswith("Resuming")],
        "files": sorted(path.name for path in killed.parent.iterdir()),
    }


def _agree(first: "Record", second: "Record") -> bool:
    (values, arrays), (other_values, others) = first.stored(), second.stored()
    is_alike = values == other_values and arrays.keys() == others.keys()
    return is_alike and all(np.array_equal(arrays[name], others[name]) for name in arrays)


def _start(command: Sequence[str], out: Path) -> subprocess.Popen:
    out.parent.mkdir(exist_ok=True)
    with out.with_suffix(".log").open("a") as log:
        arguments = [*command, "--out", str(out)]
        return subprocess.Popen(arguments, stdout=log, stderr=log, start_new_session=True)


def _runs(process: subprocess.Popen, pause: float = 0.02) -> bool:
    time.sleep(pause)
    return process.poll() is None


def _is_writing(out: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any(out.parent.glob("*/.partial-*"))
    return False


def _epochs_kept(out: Path) -> int:
    """The epochs in the checkpoints of all stages."""
    epochs = 0
    with contextlib.suppress(FileNotFoundError):
        for path in out.parent.glob("*.checkpoint-*/[a-z]*.npz"):
            with np.load(path) as file:
                epochs += len(json.loads(str(file["notes"])))
    return epochs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--kgfit", type=shlex.split, default=KGFIT, help="The command to test.")
    options = parser.parse_args()
    arguments = shlex.split(
        "train countries --channels 32 --epochs 300 --patience 0 --refit --no-rerank"
    )
    settings = shlex.split("--set optimizer=adam --set dropout=0.1 --set decay=0.5")
    with tempfile.TemporaryDirectory() as folder:
        result = compare([*options.kgfit, *arguments, *settings], Path(folder), options.kills)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
