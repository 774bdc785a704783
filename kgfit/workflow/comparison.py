"""The outcome of a comparison: each contender's metrics, and which differences are real."""

import dataclasses
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from kgfit import display
from kgfit.storage import tables
from kgfit.storage.atomic import check_writable, replacing
from kgfit.workflow import comparison_text
from kgfit.workflow.verdict import interval

#: The metrics that are compared, with their titles.
METRICS = {"mrr": "MRR", "hits_at_1": "Hits@1", "hits_at_10": "Hits@10"}
SUFFIXES = (*tables.SUFFIXES, *comparison_text.FORMATS)
_LEVEL = 0.95


@dataclasses.dataclass(frozen=True)
class Contender:
    """A model with or without its reranker, or a baseline.

    Attributes:
        terms: For each metric, the values `(runs, facts, sides)` whose mean it is.
        seconds: The time that each run took to fit. A baseline has one run, and no time.
    """

    name: str
    terms: Mapping[str, np.ndarray]
    seconds: Sequence[float] = ()

    def mean(self, metric: str = "mrr") -> float:
        return float(self.terms[metric].mean())

    def spread(self, metric: str = "mrr") -> float | None:
        """The standard deviation between seeds, if there are several."""
        means = self.terms[metric].mean(axis=(1, 2))
        return float(means.std(ddof=1)) if len(means) > 1 else None


class Difference(NamedTuple):
    """By how much MRR one contender leads another, with the 95% interval of that."""

    ahead: str
    behind: str
    lead: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        """Whether the lead is more than chance."""
        return self.low > 0


class Comparison:
    """Contenders that ranked the same `facts` `(n, 3)`, best first. `kgfit.compare` makes one.

    Attributes:
        title: What was ranked, and under which budget.
    """

    def __init__(self, title: str, facts: np.ndarray, contenders: Sequence[Contender]) -> None:
        self.title, self._facts = title, facts
        self.contenders = sorted(contenders, key=Contender.mean, reverse=True)

    @cached_property
    def differences(self) -> list[Difference]:
        """One for each pair of contenders."""
        return [self._difference(*pair) for pair in itertools.combinations(self.contenders, 2)]

    @property
    def notes(self) -> list[str]:
        """How to read the table, and who leads."""
        first = self.contenders[0].name
        close = [it.behind for it in self.differences if it.ahead == first and not it.is_clear]
        lead = f"The best is {first}, and its lead over every other row is more than chance."
        if close:
            lead = f"The best is {first}, but its lead may be chance over: {'; '.join(close)}."
        if any(contender.spread() is not None for contender in self.contenders):
            method = "± is the standard deviation between seeds. A clear lead holds at 95% "
            return [self.title, method + "against the draw of both the facts and the seeds.", lead]
        method = (
            "A clear lead holds at 95% against the draw of the facts; another seed may undo it."
        )
        return [self.title, method, lead]

    def to_arrow(self) -> pa.Table:
        """One row a contender. `clearly_ahead_of` names the best row that it clearly leads."""
        return pa.Table.from_pylist([self._row(contender) for contender in self.contenders])

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    def to_markdown(self) -> str:
        return comparison_text.markdown(*self.cells(), self.notes)

    def to_latex(self) -> str:
        """A `tabular` that needs no package, with the notes as comments."""
        return comparison_text.latex(*self.cells(), self.notes)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the table as `.csv`, `.xlsx`, `.json`, `.parquet`, `.md` or `.tex`."""
        check_writable(path := Path(path).expanduser(), SUFFIXES)
        with replacing(path) as partial:
            if as_text := comparison_text.FORMATS.get(path.suffix):
                partial.write_text(as_text(*self.cells(), self.notes), "utf-8")
            else:
                tables.write(self.to_arrow(), partial)

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The titles and the rows, as people read them."""

        def figure(mean: float, spread: float | None) -> str:
            return f"{mean:.3f}" if spread is None else f"{mean:.3f} ± {spread:.3f}"

        rows = [
            [
                row["model"],
                *(figure(row[metric], row[f"{metric}_sd"]) for metric in METRICS),
                "" if row["seconds"] is None else f"{row['seconds']:,.1f}",
                row["clearly_ahead_of"] or "",
            ]
            for row in map(self._row, self.contenders)
        ]
        return ["Model", *METRICS.values(), "Seconds", "Clearly ahead of"], rows

    def __repr__(self) -> str:
        return comparison_text.plain(*self.cells(), self.notes)

    _repr_html_ = display.comparison

    def _row(self, contender: Contender) -> dict[str, Any]:
        row: dict[str, Any] = {"model": contender.name, "seeds": len(contender.seconds)}
        for metric in METRICS:
            row |= {metric: contender.mean(metric), f"{metric}_sd": contender.spread(metric)}
        beaten = (
            it.behind for it in self.differences if it.ahead == contender.name and it.is_clear
        )
        seconds = float(np.mean(contender.seconds)) if contender.seconds else None
        return row | {"seconds": seconds, "clearly_ahead_of": next(beaten, None)}

    def _difference(self, ahead: Contender, behind: Contender) -> Difference:
        """Other facts and other seeds would each move the lead, so both widen its interval."""
        gains = ahead.terms["mrr"].mean(axis=0) - behind.terms["mrr"].mean(axis=0)
        lead, bounds = float(gains.mean()), interval(gains, self._facts, _LEVEL)
        reach = math.hypot(bounds[1] - lead if bounds else math.inf, _seeds_reach(ahead, behind))
        return Difference(ahead.name, behind.name, lead, lead - reach, lead + reach)


def _seeds_reach(*contenders: Contender) -> float:
    """Half the width of Welch's interval for the difference of their means over seeds."""
    varied = [(sd**2, len(it.terms["mrr"])) for it in contenders if (sd := it.spread())]
    if not varied:
        return 0.0
    variance = sum(square / runs for square, runs in varied)
    freedom = variance**2 / sum((square / runs) ** 2 / (runs - 1) for square, runs in varied)
    return float(stdtrit(freedom, (1 + _LEVEL) / 2)) * math.sqrt(variance)
