"""`kgfit export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile


def export(
    model: ModelFile,
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help=".parquet, .npz or .npy for vectors; .keras for a model to share.",
        ),
    ],
    relations: Annotated[
        bool, Option("--relations", help="Write the relations' vectors, not the entities'.")
    ] = False,
) -> None:
    """Write the vectors, or a copy of the model without its facts."""
    import kgfit
    from kgfit.storage.atomic import check_writable

    check_writable(out, [".parquet", ".npz", ".npy", ".keras"])
    if out.exists() and out.samefile(model):
        raise ValueError(f"--out would replace the model {model}. Name another file.")
    if relations and out.suffix == ".keras":
        raise ValueError("--relations chooses vectors, so --out cannot be a .keras file.")
    loaded = kgfit.load(model, compile=False)
    if out.suffix == ".keras":
        loaded.for_sharing().save(out)
    else:
        loaded.export_embeddings(out, "relation" if relations else "entity")
    note(f"Wrote {out}.")
