"""`kgfit report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile, Overwrite


def report(
    model: ModelFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the model's name, with .html.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML page on how a model learned and what it found."""
    import kgfit
    from kgfit.storage.claims import claimed

    out = out or model.with_suffix(".html")
    with claimed(out, "report", [".html"], [model], overwrite) as claim:
        page = kgfit.report.page(model, title=model.name)
        with claim.writing() as partial:
            partial.write_text(page, "utf-8")
    note(f"Wrote {out}.")
