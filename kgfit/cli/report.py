"""`kgfit report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile


def report(
    model: ModelFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the model's name, with .html.")
    ] = None,
) -> None:
    """Write one HTML page on how a model learned and what it found."""
    import kgfit
    from kgfit.storage.atomic import check_writable, replacing

    out = out or model.with_suffix(".html")
    check_writable(out, [".html"])
    page = kgfit.report.page(kgfit.load(model), title=model.name)
    with replacing(out) as partial:
        partial.write_text(page, "utf-8")
    note(f"Wrote {out}.")
