"""Arguments that may be tensors of any backend, on any device, read without importing one."""

from typing import Any

import numpy as np


def as_array(values: Any) -> np.ndarray:
    """`np.asarray`, which on its own refuses a torch tensor on a GPU or with a gradient."""
    return np.asarray(values.detach().cpu().numpy() if hasattr(values, "detach") else values)
