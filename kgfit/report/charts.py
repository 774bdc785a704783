"""Where the marks of each chart go, in the units of its SVG. The templates draw them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

# The plotting area of a chart that is 480 wide and 240 high.
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 470, 10, 212
_CURVES = {"loss": "Training loss", "val_mrr": "Validation MRR"}


class Chart(NamedTuple):
    """Ticks are (place, text). A bar is (series, x, y, width, height, what it stands for)."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    line: Sequence[tuple[float, float]] = ()
    mark: tuple[float, float] | None = None
    bars: Sequence[tuple[int, float, float, float, float, str]] = ()
    area: tuple[int, int, int, int] = _LEFT, _RIGHT, _TOP, _BOTTOM


class Axis:
    """Maps values to places from `start` to `end`, over a range widened to round numbers."""

    def __init__(self, low: float, high: float, start: int, end: int, least: float = 1e-3) -> None:
        rough = max((high - low) / 5, least)
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step)
        self._values = step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)
        self._places = start, end

    def __call__(self, value: float) -> float:
        return round(float(np.interp(value, self._values[[0, -1]], self._places)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self(value), f"{value:.12g}") for value in self._values]


def learning_curves(history: list[dict[str, float]], kept: int | None) -> dict[str, Chart]:
    """A chart by title for the loss and the validation MRR, with a mark at the epoch `kept`."""
    charts = {}
    for name, title in _CURVES.items():
        values = {epoch: logs[name] for epoch, logs in enumerate(history, 1) if name in logs}
        if values:
            x = Axis(0, len(history), _LEFT, _RIGHT, least=1)
            y = Axis(min(values.values()), max(values.values()), _BOTTOM, _TOP)
            points = {epoch: (x(epoch), y(value)) for epoch, value in values.items()}
            mark = points.get(kept or len(history))
            charts[title] = Chart(x.ticks(), y.ticks(), list(points.values()), mark)
    return charts


def bars(rows: list[dict[str, Any]], group: str, measure: str) -> Chart:
    """For each row, a group of bars: one for each series in `row[measure]`."""
    y = Axis(0, max(max(row[measure].values()) for row in rows), _BOTTOM, _TOP)
    slot, ticks, marks = (_RIGHT - _LEFT) / len(rows), [], []
    for number, row in enumerate(rows):
        centre, width = _LEFT + (number + 0.5) * slot, min(0.8 * slot / len(row[measure]), 22)
        ticks.append((round(centre, 1), _short(row[group])))
        for series, (name, value) in enumerate(row[measure].items()):
            left = round(centre + (series - len(row[measure]) / 2) * width, 1)
            size = round(width - 1, 1), round(_BOTTOM - y(value), 1)
            of = f" over {row['queries']:,} queries" if "queries" in row else ""
            text = f"{name}, {group} {row[group]}: {value:.3f}{of}"
            marks.append((series, left, y(value), *size, text))
    return Chart(ticks, y.ticks(), bars=marks)


def _short(span: str) -> str:
    """A range that is too wide for a tick is named by its start."""
    return span if len(span) < 9 else f"{span.partition('–')[0]}–"
