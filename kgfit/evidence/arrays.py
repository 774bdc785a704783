"""Checks of stored arrays. Compiled code trusts every index, so a damaged file must stop here."""

import numpy as np

from kgfit.storage.members import Arrays

Shape = tuple[int | None, ...]


def damaged(name: str, fault: str) -> ValueError:
    return ValueError(
        f"The stored evidence is damaged: {name!r} {fault}. Restore the file, or train again."
    )


def read_only(array: np.ndarray, dtype: type = np.int32) -> np.ndarray:
    """A view of the one kind that kernels take: another layout or flag would compile them anew."""
    view = np.require(array, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def stored(arrays: Arrays, name: str, dtype: type, shape: Shape) -> np.ndarray:
    """The array of this name, type and shape, in which `None` stands for any length."""
    if name not in arrays:
        raise damaged(name, "is missing")
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise damaged(name, f"is {array.dtype} of shape {array.shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise damaged(name, "is not finite")
    return read_only(array, dtype)


def stored_ids(arrays: Arrays, name: str, shape: Shape, stop: int, start: int = 0) -> np.ndarray:
    """An int32 array whose values lie in `range(start, stop)`."""
    array = stored(arrays, name, np.int32, shape)
    if array.size and not start <= array.min() <= array.max() < stop:
        raise damaged(name, "holds an id that is out of range")
    return array


def stored_offsets(arrays: Arrays, name: str, total: int) -> np.ndarray:
    """An int32 array that cuts `total` items into runs."""
    array = stored(arrays, name, np.int32, (None,))
    if not len(array) or array[0] != 0 or array[-1] != total or (array[1:] < array[:-1]).any():
        raise damaged(name, "does not rise from zero to the number of items")
    return array


def checked_ids(what: str, ids: np.ndarray, stop: int, start: int = 0) -> np.ndarray:
    """A caller's ids as kernels take them, if they lie in `range(start, stop)`."""
    ids = np.asarray(ids)
    if ids.size and (ids.dtype.kind not in "iu" or not start <= ids.min() <= ids.max() < stop):
        raise ValueError(
            f"The {what} must be whole numbers from {start} to {stop - 1}, but they are "
            f"{ids.dtype} from {ids.min()} to {ids.max()}."
        )
    return read_only(ids)
