"""What the rows come to: ratios to the peers, and shares of the machine."""

from collections.abc import Callable, Iterable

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


def own(key: str) -> Figure:
    return lambda case, rows: rows.get("kgfit", {}).get(key)


def own_seconds(key: str) -> Figure:
    def figure(case: Case, rows: dict[str, Row]) -> float | None:
        return 1 / value if (value := rate(rows.get("kgfit"), key)) else None

    return figure
