import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kgfit.data.mentions import ids_in
from kgfit.data.vocabulary import Vocabulary

BACKWARDS = Vocabulary(["2", "1", "0", "70"])


@pytest.mark.parametrize("given", [2, np.int64(2), [1, 2], {2}, 70])
def test_a_number_that_is_also_another_label_is_refused(given):
    with pytest.raises(ValueError, match="could be a label or an id"):
        ids_in(BACKWARDS, given)


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array, lambda n: map(str, n)])
def test_text_and_a_tables_column_are_labels(column):
    assert ids_in(BACKWARDS, column([2, 70])).tolist() == [0, 3]


def test_arrays_and_numbers_with_one_meaning_are_ids():
    assert ids_in(BACKWARDS, np.array([2, 0])).tolist() == [2, 0]
    assert ids_in(BACKWARDS, [1, 3]).tolist() == [1, 3]
    assert ids_in(Vocabulary(["a", "b"]), 1).tolist() == [1]
    assert ids_in(Vocabulary.numbered(3), pd.Series([2, 0])).tolist() == [2, 0]
