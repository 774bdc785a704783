"""A table and its notes as plain text, Markdown or LaTeX. No cell is read as markup."""

import re
from collections.abc import Sequence

Cells = Sequence[str]

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"${char}$" for char in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",  # After a row's end, these two would be taken as its options.
    "*": "{*}",
    "±": r"$\pm$",
}


def plain(titles: Cells, rows: Sequence[Cells], notes: Cells) -> str:
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    lines = (
        "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in [titles, *rows]
    )
    return "\n".join([*lines, "", *notes])


def markdown(titles: Cells, rows: Sequence[Cells], notes: Cells) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)

    lines = [f"| {' | '.join(map(escaped, row))} |" for row in [titles, *rows]]
    lines.insert(1, "|---" * len(titles) + "|")
    return "\n".join([*lines, "", *map(escaped, notes), ""])


def latex(titles: Cells, rows: Sequence[Cells], notes: Cells) -> str:
    table = str.maketrans(_LATEX)
    head, *body = (
        " & ".join(cell.translate(table) for cell in row) + r" \\" for row in [titles, *rows]
    )
    start, end = rf"\begin{{tabular}}{{{'l' * len(titles)}}}", r"\end{tabular}"
    comments = (f"% {note}" for note in notes)
    return "\n".join([*comments, start, r"\hline", head, r"\hline", *body, r"\hline", end, ""])


#: By the suffix of a file's name.
FORMATS = {".md": markdown, ".tex": latex}
