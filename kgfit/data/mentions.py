"""The entities or relations that a user's argument points at, by label, name or id."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kgfit.data.tensors import as_array
from kgfit.data.vocabulary import Vocabulary


def ids_in(vocabulary: Vocabulary, given: Any) -> np.ndarray:
    """The ids `(n,)` of one or several integers, labels or names."""
    if isinstance(given, set | frozenset):
        given = sorted(given)
    elif isinstance(given, Iterable) and not hasattr(given, "__getitem__"):
        given = list(given)
    is_list = isinstance(given, list | tuple)
    is_column = hasattr(given, "to_pylist") or hasattr(given, "to_frame")  # Arrow, pandas, Polars
    if is_column or as_array(given[:1] if is_list else given).dtype.kind not in "iufb":
        return vocabulary.ids([given] if given is None else given)
    if is_list or np.isscalar(given):
        _refuse_ambiguous(vocabulary, np.ravel(given))
    return vocabulary.checked(given).astype(np.int32).ravel()


def is_single_value(given: Any) -> bool:
    return np.isscalar(given) or getattr(given, "shape", None) == ()


def _refuse_ambiguous(vocabulary: Vocabulary, numbers: np.ndarray) -> None:
    """Where labels are numbers, 3 may mean the label "3" as well as the id 3."""
    if vocabulary.is_numbered or numbers.dtype.kind not in "iu":
        return
    labelled = vocabulary.find(numbers)
    if len(unclear := numbers[(labelled >= 0) & (labelled != numbers)]):
        raise ValueError(
            f"The {vocabulary.kind} {unclear[0]} could be a label or an id. Give a label as text, "
            f"'{unclear[0]}', and ids as an array, np.array([{unclear[0]}])."
        )
