"""One search in several processes: KerasTuner's chief and workers."""

import contextlib
import os
from collections.abc import Iterator

from kgfit import checks


def leave_gpu_memory_free() -> None:
    """Has this process take a GPU's memory as it needs it, unless it has already used one.

    JAX and TensorFlow would reserve most of the card at their first tensor. Even the chief makes
    a model, to learn its defaults, and would leave no room for the workers.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


@contextlib.contextmanager
def distributed(role: str, port: int, host: str = "127.0.0.1") -> Iterator[None]:
    """Makes the tuners that are created and run inside it part of one search.

    Args:
        role: `"chief"` for the one process that hands out trials, or a worker's own name.
        port: Where the chief listens.
        host: The chief's address. It asks for no password, so name another than loopback only
            on a network that you trust.
    """
    is_name = role.replace("-", "_").isidentifier() or role.isdigit()
    # KerasTuner takes any name with "chief" in it for the chief's, and writes a file of that name.
    if role != "chief" and ("chief" in role or role == "oracle" or not is_name):
        raise ValueError(f"`role` must be 'chief' or a name such as 'worker1', but it is {role!r}.")
    settings = {
        "KERASTUNER_TUNER_ID": role,
        "KERASTUNER_ORACLE_IP": host,
        "KERASTUNER_ORACLE_PORT": str(checks.whole("port", port, most=65535)),
        "no_grpc_proxy": host,  # gRPC would send even loopback traffic to `https_proxy`.
    }
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
