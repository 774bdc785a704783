"""Cytoscape's SIF: a line is a source, a relation and any number of targets, or a lone node."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import TEXT, is_true
from kgfit.data.reading.files import File
from kgfit.data.reading.formats.layout import find_layout
from kgfit.data.reading.headers import IsHeader
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.table import Table


def sif_table(file: File, is_header: IsHeader, options: TableOptions) -> Table | None:
    """A row for each target; None for a table that only borrows the suffix."""
    if options.separator or options.header or getattr(options, "columns", None):
        return None
    layout = find_layout(file, is_header, options)
    if layout.has_header or (layout.separator not in "\t " and layout.width > 2):
        return None
    lines = pc.split_pattern_regex(pa.array([file.data], TEXT), "\r\n?|\n").flatten()
    numbers = np.flatnonzero(~is_true(pc.match_substring_regex(lines, r"^\s*$|^#+ ")))
    comments = int(is_true(pc.match_substring_regex(lines, "^#+ ")).sum())
    lines = pc.ascii_rtrim_whitespace(lines.take(numbers))
    if b"\t" in file.data:
        rows = pc.split_pattern(lines, "\t")
    else:
        rows = pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(lines))
    cells, offsets = pc.utf8_trim_whitespace(rows.flatten()), rows.offsets.to_numpy()
    widths = np.diff(offsets)
    counts = np.where(widths == 2, 1, (widths - 2).clip(0))  # Two cells lack their target.
    row = np.repeat(np.arange(len(widths)), counts)
    first = offsets[row]
    target = first + 2 + np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    sizes = pc.binary_length(cells).to_numpy()
    file.check_size(int((sizes[first] + sizes[first + 1]).sum()))
    targets = cells.take(pa.array(target, mask=widths[row] == 2))
    source = file.source("SIF", unit="line", comments=comments)
    nodes = Table([cells.take(offsets[:-1][widths == 1])], ["id"])
    columns = [cells.take(first), cells.take(first + 1), targets]
    return Table(columns, None, source, numbers[row] + 1, nodes=nodes)
