"""Prints the machine and its product rate as JSON: `python -m benchmarks.machine SECONDS`."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.harness import measure, repeat

_SIDE = 2048


def describe(seconds: float) -> dict[str, Any]:
    """The rate is the best sample, so noise can only lower a share of it."""
    matrix = jax.numpy.asarray(np.random.default_rng(0).random((_SIDE, _SIDE), np.float32))
    product = jax.jit(jax.numpy.matmul)
    loop = partial(repeat, lambda: product(matrix, matrix).block_until_ready(), 2 * _SIDE**3)
    names = Path("/proc/cpuinfo").read_text().split("model name")
    return {
        "processor": names[1].splitlines()[0].strip("\t :") if names[1:] else os.uname().machine,
        "cores": len(os.sched_getaffinity(0)),
        "device": jax.devices()[0].device_kind,
        "product": measure(loop, seconds)["rate"]["high"],
    }


if __name__ == "__main__":
    print(json.dumps(describe(float(sys.argv[1]))))
