"""`kgfit train`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from kgfit.cli import settings
from kgfit.cli.evaluate import print_assessment
from kgfit.cli.messages import note
from kgfit.cli.options import AsJson, Data, ModelName, Overwrite, Rerank, Seed
from kgfit.cli.output import print_json
from kgfit.cli.sources import Source, described


def train(
    data: Data,
    source: Source,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save the model, as .keras.")],
    overwrite: Overwrite = False,
    model: ModelName = "complex",
    channels: Annotated[
        int | None, Option(metavar="N", help="The width of a vector. [default: 100]")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most passes over the facts.")
    ] = None,
    recipe: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A field of the recipe: regularizer=n3:0.05."),
    ] = None,
    options: Annotated[
        list[str] | None,
        Option("--option", metavar="NAME=VALUE", help="An argument of the model: p_norm=1."),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="Start from tuned settings, such as best.")
    ] = None,
    patience: Annotated[
        int | None,
        Option(metavar="N", help="Stop after N epochs without gain; 0 keeps the last epoch."),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="After the test, train afresh on all the facts.")
    ] = False,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Fit the probabilities to the data's false facts.")
    ] = False,
    rerank: Rerank = True,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train a model, test it against baselines and save it.

    Data without splits is split here. A run that was stopped resumes under the same command.
    """
    from kgfit.data.reading import input_files
    from kgfit.storage.atomic import check_writable
    from kgfit.storage.claims import claimed_for_model

    check_writable(out, [".keras"])
    graph = source.load(data)
    with claimed_for_model(out, graph, [*input_files(data), *source.tables], overwrite):
        from kgfit import backend, workflow
        from kgfit.cli.progress import ShownProgress

        plan = workflow.Plan(
            model.lower(),
            settings.parsed(options or [], "--option") | _given(hidden_channels=channels),
            settings.parsed(recipe or [], "--set") | _given(epochs=epochs),
            preset=preset,
            patience=patience,
            refit=refit,
            calibrate=calibrate,
            seed=seed,
            rerank=rerank,
        )
        for line in described(graph).split("\n"):
            note(line)
        note(f"Training on {backend.device()}.")
        try:
            with ShownProgress() as progress:
                _, assessment = workflow.train(graph, plan, out, progress)
        except workflow.Interrupted as interruption:
            note(str(interruption))
            raise Exit(130) from None
        except OSError as error:
            raise OSError(
                f"Cannot write {out} or its checkpoint: {error.strerror or error}. Earlier files "
                "are whole, and the same command resumes."
            ) from error
    if as_json:
        print_json(assessment)
    elif assessment:
        print_assessment(assessment)
    note(f"Saved {out}. For its most plausible new facts: kgfit discover {shlex.quote(str(out))}")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
