from hypothesis import given
from hypothesis import strategies as st

from kgfit.data.escaping import escaped, unescaped


@given(st.text("'=+-@ \t\r\na1."))
def test_no_cell_is_a_formula_and_each_reads_back(text):
    cell = escaped(text)
    assert unescaped(cell) == text
    if cell.lstrip()[:1] in tuple("=+-@"):
        assert abs(float(cell)) >= 0


def test_other_apostrophes_stay():
    for text in ("'s-Hertogenbosch", "'quoted'", "'", "-5", "'-5"):
        assert escaped(text) == unescaped(text) == text
