"""The results as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks import figures
from benchmarks.cases import CONTENDERS, SECTIONS, Case
from benchmarks.figures import Figure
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
# Their memory is that of the work, where in the others it is mostly that of the library.
_IN_SECONDS = ("rgcn", "reading", "startup")

_LEAD = "Lead", figures.lead(), "×"
_SHARE = "Share", figures.share, "%"
_COMPILE = "Compile", figures.own("compile"), " s"
_EXTRAS: dict[str, list[tuple[str, Figure, str]]] = {
    "shared": [_LEAD, _SHARE, _COMPILE],
    "ranking": [_LEAD, _SHARE, _COMPILE],
    "models_classic": [_LEAD, _COMPILE],
    "models_shared": [_LEAD, _COMPILE],
    "models_ranking": [_LEAD, _COMPILE],
    "classic": [_LEAD, ("Lead on torch", figures.lead("kgfit-torch"), "×"), _COMPILE],
    "target": [],
    "backends": [],
    "published": [_LEAD, _COMPILE],
    "topk": [_LEAD, _COMPILE],
    "race": [("Lead, at least", figures.lead(), "×")],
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


def machine(results: Results, sections: Iterable[str]) -> str:
    """What these sections ran on, and the versions that ran."""
    cases = [case for name in sections for case in results.of(name).values()]
    if not (rows := [row for case in cases for row in case.values()]):
        return _NOTHING
    machines = [row["machine"] for row in rows]
    rates = [each["product"] / 1e9 for each in machines]
    span = " to ".join(dict.fromkeys(number(end(rates)) for end in (min, max)))
    names = {"{processor}, {cores} cores, JAX on {device}".format(**each) for each in machines}
    versions = {
        f"{CONTENDERS[row['contender']].label.partition(' on ')[0]} {row['version']}"
        for row in rows
        if "version" in row
    }
    return (
        f"- Machine: {'; '.join(sorted(names))}.\n"
        f"- Rate of matrix products: {span} GFLOP/s.\n"
        f"- Versions: {', '.join(sorted(versions, key=str.lower))}."
    )


def _cell(row: Row) -> str:
    if "problem" in row:
        return row["problem"]
    if "curve" in row:
        seconds, best = row["curve"][-1][0], max(mrr for _, mrr in row["curve"])
        outcome = "" if row["reached"] else "stopped at "
        return f"{outcome}{number(seconds, ' s')}, MRR {best:.3f}"
    rate = row["rate"]
    median = rate["median"]
    spread = f"±{(rate['high'] - rate['low']) / 2 / median:.0%}" if rate["samples"] > 1 else "once"
    if row["section"] in _IN_SECONDS:
        return f"{number(1 / median, ' s')} {spread}, {row['peak']:.1f} GB"
    return f"{number(median)} {spread}"


def markdown(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    lines = header, ["---", *["--:"] * (len(header) - 1)], *body
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
