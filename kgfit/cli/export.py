"""`kgfit export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile, Overwrite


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
    overwrite: Overwrite = False,
) -> None:
    """Write the vectors, or a copy of the model without its facts."""
    import kgfit
    from kgfit.storage.claims import claimed
    from kgfit.storage.provenance import source_of

    is_copy, table = out.suffix == ".keras", "relation" if relations else "entity"
    if relations and is_copy:
        raise ValueError("--relations chooses vectors, so --out cannot be a .keras file.")
    kind = f"model of {source_of(model)} to share" if is_copy else f"{table} vectors"
    suffixes = [".parquet", ".npz", ".npy", ".keras"]
    with claimed(out, kind, suffixes, [model], overwrite) as claim:
        loaded = kgfit.load(model, compile=False)
        with claim.writing() as partial:
            if is_copy:
                loaded.for_sharing().save(partial)
            else:
                loaded.export_embeddings(partial, table)
    note(f"Wrote {out}.")
