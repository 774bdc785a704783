"""`kgfit compare`."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from kgfit.cli.messages import note
from kgfit.cli.options import AsJson, Data, Overwrite, Rerank
from kgfit.cli.output import print_json
from kgfit.cli.sources import Source, described

if TYPE_CHECKING:
    from kgfit.workflow import Plan


def compare(
    data: Data,
    source: Source,
    models: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="Such as tucker,mure,paths, or all. [default: complex,distmult,rotate,transe]",
        ),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="How often to train each model.")] = 3,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most passes over the facts, for every model.")
    ] = None,
    channels: Annotated[
        int | None, Option(metavar="N", help="The width of a vector. [default: 100]")
    ] = None,
    rerank: Rerank = True,
    on: Annotated[str, Option(metavar="SPLIT", help="The facts to rank: test or valid.")] = "test",
    sample: Annotated[int | None, Option(metavar="N", help="Rank only N facts.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a .csv, .xlsx, .json, .parquet, .md or .tex file."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compare models on one split and one budget.

    The table has each model with and without the reranker, and the baselines, and says which
    differences are more than chance. A comparison that was stopped resumes under the same command.
    """
    from kgfit import checks, workflow
    from kgfit.cli.progress import ShownProgress
    from kgfit.data.reading import input_files
    from kgfit.storage.atomic import check_writable
    from kgfit.storage.claims import claimed
    from kgfit.workflow.comparison import SUFFIXES

    plans, split = _plans(models, channels, rerank), checks.one_of("--on", on, ("test", "valid"))
    check_writable(beside := out or Path("comparison.csv"), SUFFIXES)
    graph, inputs = source.load(data), [*input_files(data), *source.tables]
    claiming = out and claimed(out, "comparisons", SUFFIXES, inputs, overwrite)
    with claiming or contextlib.nullcontext() as claim:
        for line in described(graph).split("\n"):
            note(line)
        options = {"epochs": epochs, "split": split, "sample": sample, "resume": beside}
        try:
            with ShownProgress() as progress:
                comparison = workflow.compare(graph, plans, seeds, progress=progress, **options)
        except KeyboardInterrupt:
            note("Interrupted. Run the same command to resume after the last finished run.")
            raise Exit(130) from None
        print_json(comparison.to_arrow().to_pylist()) if as_json else print(comparison)
        if claim:
            with claim.writing() as partial:
                comparison.write(partial)
            note(f"Wrote {out}.")


def _plans(models: str | None, channels: int | None, rerank: bool) -> dict[str, Plan]:
    from kgfit.models import MODELS
    from kgfit.workflow.comparison_runs import USUAL_MODELS, title_of
    from kgfit.workflow.plan import PATHS, Plan

    names = USUAL_MODELS if models is None else models.lower().replace(",", " ").split()
    options = {} if channels is None else {"hidden_channels": channels}
    plans = (
        Plan(name) if name == PATHS else Plan(name, options, rerank=rerank)
        for name in ([*MODELS, PATHS] if names == ["all"] else names)
    )
    return {title_of(plan): plan for plan in plans}
