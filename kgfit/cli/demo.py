"""`kgfit demo`."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kgfit.cli.evaluate import print_assessment
from kgfit.cli.messages import note
from kgfit.cli.options import ModelName, Overwrite, Seed

if TYPE_CHECKING:
    from kgfit.models import KGEModel


def demo(
    model: ModelName = "transe",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the model, as .keras.")
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
) -> None:
    """Train on a small built-in graph of countries, in seconds."""
    from kgfit import datasets
    from kgfit.storage.claims import claimed_for_model

    graph = datasets.load("countries")
    with claimed_for_model(out, graph, [], overwrite) if out else contextlib.nullcontext():
        note(
            f"Training on {len(graph.train):,} facts from GeoNames about countries: their borders, "
            "continents, currencies and languages."
        )

        from kgfit import workflow
        from kgfit.cli.progress import ShownProgress

        with ShownProgress() as progress:
            plan = workflow.Plan(model.lower(), seed=seed)
            trained, assessment = workflow.train(graph, plan, out, progress)
    print_assessment(assessment or {})
    _print_found(trained)
    print("\nNext, on your own facts: kgfit train facts.csv --out model.keras")


def _print_found(model: KGEModel) -> None:
    """For each relation, the best explained test fact whose tail the model puts first."""
    ranks = model.rank(model.graph.test, side="tail")
    first = ranks[ranks.values[:, 0] == 1]
    print(
        f"\nFor {len(first)} of the {len(ranks)} facts hidden from it, the model's best new answer "
        "is the true one. Some of those, with the reason:"
    )
    for part in first.by_relation().values() if len(first) else []:
        found = (model.explain(*fact, k=1) for fact in part.facts.labels())
        print(f"\n{max(found, key=lambda why: sum(r.confidence for r in why.reasons))}")
