"""Text that stays text in a spreadsheet, and that reads back as it was.

A spreadsheet runs a CSV cell that starts with `=`, `+`, `-` or `@`, so such text is written behind
an apostrophe. Text that already looks so gets one more, which makes the step reversible. No other
text changes in either direction: `'s-Hertogenbosch` keeps its apostrophe.
"""

import re

# A plain signed number is harmless. Some locales also run the full-width signs.
_FORMULA = re.compile(r"'*+(?![+-]\d+(\.\d+)?\Z)(\s*[=+@＝＋－＠-]|[\t\r\n])")


def escaped(text: str) -> str:
    """The text as a CSV cell. A workbook marks its cells as text, and needs no escape."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(cell: str) -> str:
    """The text that `escaped` turned into this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
