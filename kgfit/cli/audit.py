"""`kgfit audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import DataOrModel
from kgfit.cli.output import Output
from kgfit.cli.sources import NamedReading


def audit(
    data: DataOrModel,
    output: Output,
    source: NamedReading,
    k: Annotated[
        int, Option("-k", "--top", min=1, metavar="N", help="How many of each kind of finding.")
    ] = 20,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="Score only N facts, drawn at random.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Fixes the corrupted facts.")] = 0,
) -> None:
    """List the known facts that look wrong, then contradictions, then implied facts."""
    import kgfit
    from kgfit.data.reading import input_files

    is_model = any(Path(path).suffix == ".keras" for path in data)
    if is_model and (len(data) > 1 or source != NamedReading()):
        raise ValueError("A model holds its own facts, so give no other files or reading options.")
    with output.opened("audit", *input_files(data), source.names) as write:
        if is_model:
            predictor = kgfit.load_predictor(Path(data[0]).expanduser())
            found = predictor.audit(k, sample=sample, seed=seed, verbose=True)
        else:
            found = kgfit.audit(source.read(data), k, sample=sample, seed=seed, verbose=True)
        if output.is_for_people:
            return print(found)
        write(found.all_findings())
    titles = (findings.title for findings in (found, found.contradictions, found.missing))
    return note(f"{'. '.join(titles)}. The column `finding` tells them apart.")
