"""`kgfit explain`."""

from typing import Annotated

from typer import Argument, Option

from kgfit.cli.options import ModelFile
from kgfit.cli.output import Output


def explain(
    model: ModelFile,
    head: Annotated[str, Argument(metavar="HEAD")],
    relation: Annotated[str, Argument(metavar="RELATION")],
    tail: Annotated[str, Argument(metavar="TAIL")],
    output: Output,
    k: Annotated[int, Option("-k", "--top", min=1, metavar="N", help="How many reasons.")] = 3,
) -> None:
    """Show the known facts behind an answer, and how often their rules held."""
    import kgfit

    with output.opened("reasons", model) as write:
        why = kgfit.load_predictor(model).explain(head, relation, tail, k)
        print(why) if output.is_for_people else write(why.to_arrow())
