"""What the rows come to: ratios to the peers, shares of the machine, and the goals for them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from benchmarks.cases import CONTENDERS, Case, shared_negatives
from benchmarks.results import Row

#: A figure from a case and its rows by contender, or None where it does not apply.
Figure = Callable[[Case, dict[str, Row]], float | None]
_PEERS = [name for name, contender in CONTENDERS.items() if contender.is_peer]


def rate(row: Row | None, key: str = "rate") -> float | None:
    """The median work a second. A peer's race counts as ending at its last check below the MRR."""
    if not row or "problem" in row:
        return None
    if "curve" not in row:
        return row[key]["median"] if key in row else None
    times = [seconds for seconds, _ in row["curve"]]
    if not CONTENDERS[row["contender"]].is_peer:
        return 1 / times[-1] if row["reached"] else None
    return 1 / times[-2 if row["reached"] and times[1:] else -1]


def lead(ours: str = "kgfit", peers: Iterable[str] = _PEERS) -> Figure:
    """How many times as fast `ours` is as the fastest of `peers`."""

    def figure(case: Case, rows: dict[str, Row]) -> float | None:
        own, best = rate(rows.get(ours)), max(rate(rows.get(name)) or 0 for name in peers)
        return own / best if own and best else None

    return figure


def share(case: Case, rows: dict[str, Row]) -> float | None:
    """kgfit's matrix products as a percentage of what the machine did in the same run."""
    row = rows.get("kgfit", {})
    if not (case.is_product and (work := rate(row))):
        return None
    if row["section"] == "shared":
        operations = 6 * 2 * (shared_negatives(row["num_nodes"]) + 1) * case.reals
    else:
        operations = 2 * row["distinct"] * row["num_nodes"] * case.reals
    return 100 * work * operations / row["machine"]["product"]


def manhattan_lead(case: Case, rows: dict[str, Row]) -> float | None:
    return None if case.is_product else lead()(case, rows)


def own(key: str) -> Figure:
    return lambda case, rows: rows.get("kgfit", {}).get(key)


def own_seconds(key: str) -> Figure:
    def figure(case: Case, rows: dict[str, Row]) -> float | None:
        return 1 / value if (value := rate(rows.get("kgfit"), key)) else None

    return figure


class Goal(NamedTuple):
    work: str
    sections: tuple[str, ...]
    figure: Figure
    #: "×" and "%" should be high, " s" and " GB" low.
    unit: str
    floor: float | None
    goal: float | None = None

    @property
    def is_cost(self) -> bool:
        return self.unit in (" s", " GB")


def _on_backend(name: str, label: str) -> tuple[Goal, Goal]:
    ours, sections = f"kgfit-{name}", ("backends",)
    return (
        Goal(f"On {label}, against K3-Node", sections, lead(ours, [f"k3-{name}"]), "×", 5),
        Goal(
            f"On {label}, against PyTorch Geometric",
            sections,
            lead(ours, ["geometric"]),
            "×",
            None,
            1,
        ),
    )


GOALS = (
    Goal("Classic training, against the fastest peer", ("classic",), lead(), "×", 3, 5),
    Goal("Shared negatives, share of the product rate", ("shared",), share, "%", 45, 65),
    Goal("Filtered ranking, share of the product rate", ("ranking",), share, "%", 55, 80),
    Goal("Manhattan ranking, against the fastest peer", ("ranking",), manhattan_lead, "×", 20, 50),
    Goal("Time to the MRR, against the fastest peer, at least", ("target",), lead(), "×", 10, 30),
    *_on_backend("torch", "torch"),
    *_on_backend("tensorflow", "TensorFlow"),
    Goal("Compiling before the first step", ("classic", "shared"), own("compile"), " s", 3, 1),
    Goal("R-GCN step, against the faster peer", ("rgcn",), lead(), "×", 4, 8),
    Goal("R-GCN step, peak memory", ("rgcn",), own("peak"), " GB", 3.5),
    Goal("Reading, against PyKEEN", ("reading",), lead(), "×", 5),
    Goal("Reading, time", ("reading",), own_seconds("rate"), " s", 15),
    Goal("Reading, peak memory", ("reading",), own("peak"), " GB", 3),
    Goal("Splitting, time", ("reading",), own_seconds("split"), " s", 15),
)
