"""The results as Markdown."""

from collections.abc import Sequence

from benchmarks import figures
from benchmarks.cases import CONTENDERS, SECTIONS, Case
from benchmarks.figures import GOALS, Figure, Goal
from benchmarks.results import Results, Row

_NOTHING = "Not measured."
_NAMES = {
    "umls": "UMLS",
    "fb15k-237": "FB15k-237",
    "wn18rr": "WN18RR",
    "million": "Million",
    "file": "File",
}
# Sections whose unit of work is long, so that they read better as times than as rates.
_IN_SECONDS = ("rgcn", "reading", "startup")

_LEAD = "Lead", figures.lead(), "×"
_SHARE = "Share", figures.share, "%"
_COMPILE = "Compile", figures.own("compile"), " s"
_EXTRAS: dict[str, list[tuple[str, Figure, str]]] = {
    "classic": [_LEAD, _COMPILE],
    "shared": [_SHARE, _COMPILE],
    "ranking": [_LEAD, _SHARE, _COMPILE],
    "backends": [],
    "topk": [_LEAD, _COMPILE],
    "target": [("Lead, at least", figures.lead(), "×")],
    "rgcn": [_LEAD, _COMPILE],
    "reading": [_LEAD, ("kgfit's split", figures.own_seconds("split"), " s")],
    "startup": [_LEAD],
}


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    return (f"{rounded:,.0f}" if rounded >= 100 else f"{round(rounded, 3):g}") + unit


def describe(case: Case) -> str:
    parts = [
        _NAMES.get(case.data, case.data),
        case.model and f"{case.model} {case.channels}",
        case.size and f"{case.size:,}",
        case.mrr and f"MRR {case.mrr}",
    ]
    return ", ".join(part for part in parts if part)


def section(results: Results, name: str) -> str:
    if not (cases := results.of(name)):
        return _NOTHING
    ran = [who for who in SECTIONS[name].contenders if any(who in rows for rows in cases.values())]
    extras = _EXTRAS[name]
    header = ["Case", *(CONTENDERS[who].label for who in ran), *(title for title, *_ in extras)]
    body = [
        [
            describe(case),
            *(_cell(rows[who]) if who in rows else "not run" for who in ran),
            *(number(figure(case, rows), unit) for _, figure, unit in extras),
        ]
        for case, rows in cases.items()
    ]
    return markdown(header, body)


def summary(results: Results) -> str:
    """Each goal's worst case on each graph, in bold where it misses the floor."""
    measured = {goal: values for goal in GOALS if (values := _worst(results, goal))}
    if not measured:
        return _NOTHING
    graphs = list(dict.fromkeys(data for values in measured.values() for data in values))

    def cell(goal: Goal, value: float | None) -> str:
        text = number(value, goal.unit)
        if value is None or goal.floor is None:
            return text
        return (
            f"**{text}**" if (value > goal.floor if goal.is_cost else value < goal.floor) else text
        )

    body = [
        [goal.work, number(goal.floor, goal.unit), number(goal.goal, goal.unit)]
        + [cell(goal, values.get(data)) for data in graphs]
        for goal, values in measured.items()
    ]
    return markdown(["Work", "Floor", "Goal", *(_NAMES.get(data, data) for data in graphs)], body)


def machine(results: Results) -> str:
    if not (rows := list(results.rows.values())):
        return _NOTHING
    machines = [row["machine"] for row in rows]

    def span(key: str) -> str:
        values = [each[key] / 1e9 for each in machines]
        return " to ".join(dict.fromkeys(number(end(values)) for end in (min, max)))

    names = {"{processor}, {cores} cores, JAX on {device}".format(**each) for each in machines}
    versions = {
        f"{CONTENDERS[row['contender']].label.partition(' on ')[0]} {row['version']}"
        for row in rows
        if "version" in row
    }
    return (
        f"{'; '.join(sorted(names))}. Matrix product: {span('product')} GFLOP/s. "
        f"Copy: {span('copy')} GB/s.\n{', '.join(sorted(versions, key=str.lower))}."
    )


def _worst(results: Results, goal: Goal) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for name in goal.sections:
        for case, rows in results.of(name).items():
            if (value := goal.figure(case, rows)) is not None:
                values.setdefault(case.data, []).append(value)
    return {data: (max if goal.is_cost else min)(found) for data, found in values.items()}


def _cell(row: Row) -> str:
    if "problem" in row:
        return row["problem"]
    memory = f"{row['peak']:.1f} GB"
    if "curve" in row:
        seconds, best = row["curve"][-1][0], max(mrr for _, mrr in row["curve"])
        outcome = "" if row["reached"] else "stopped at "
        return f"{outcome}{number(seconds, ' s')}, MRR {best:.3f}, {memory}"
    rate = row["rate"]
    median = rate["median"]
    value = number(1 / median, " s") if row["section"] in _IN_SECONDS else number(median)
    spread = f"±{(rate['high'] - rate['low']) / 2 / median:.0%}" if rate["samples"] > 1 else "once"
    return f"{value} {spread}, {memory}"


def markdown(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    lines = header, ["---", *["--:"] * (len(header) - 1)], *body
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
