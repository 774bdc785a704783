"""Writes the tables into a page, between its markers, and the plot beside it."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import figures, tables
from benchmarks.cases import CONTENDERS, PAGE
from benchmarks.pages import fill
from benchmarks.results import Results

_PLOTTED = {
    "shared": "Shared negatives",
    "ranking": "Ranking",
    "classic": "Classic training",
    "models_classic": "One negative",
    "models_shared": "Shared negatives",
    "models_ranking": "Ranking",
}


def write(results: Results, page: Path) -> None:
    picture = page.with_suffix(".png")
    blocks = {name: tables.section(results, name) for name in PAGE} | {
        "machine": tables.machine(results, PAGE),
        "plot": f"![kgfit's lead over each peer]({picture.name})" if plot(results, picture) else "",
    }
    fill(page, blocks)


def plot(results: Results, path: Path) -> bool:
    """Draws kgfit's lead over each peer in each case, and says whether there is any to draw."""
    cases = {
        f"{title}: {tables.describe(case)}": (case, rows)
        for name, title in _PLOTTED.items()
        for case, rows in results.of(name).items()
        if figures.lead()(case, rows)
    }
    if not cases:
        return False
    figure = Figure((9, 1.6 + 0.2 * len(cases)), layout="constrained")
    axes = figure.subplots()
    peers = [name for name, contender in CONTENDERS.items() if contender.is_peer]
    for name, marker in zip(peers, "osD^XvP", strict=True):
        leads = [figures.lead(peers=[name])(*each) for each in cases.values()]
        if points := [(lead, line) for line, lead in enumerate(leads) if lead]:
            axes.scatter(*zip(*points, strict=True), marker=marker, label=CONTENDERS[name].label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="How many times as fast kgfit is", axisbelow=True)
    axes.set_ylim(len(cases) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(cases)), list(cases), fontsize=8)
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)
    return True
