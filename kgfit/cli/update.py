"""`kgfit update`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile, Overwrite
from kgfit.cli.sources import Attributes, AttributesOption, Reading, TextEncoder, with_attributes


def update(
    model: ModelFile,
    reading: Reading,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save the new model, as .keras.")],
    add: Annotated[list[str] | None, Option(metavar="FILE", help="Facts to add.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="FILE", help="Facts to take out.")] = None,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="Names and types for the new entities.")
    ] = None,
    attributes: Attributes = None,
    attributes_option: AttributesOption = None,
    text_encoder: TextEncoder = None,
    overwrite: Overwrite = False,
) -> None:
    """Add facts to a model and remove others, without training it again."""
    import kgfit
    from kgfit.data.change import Change
    from kgfit.data.reading import input_files
    from kgfit.storage.atomic import check_writable
    from kgfit.storage.claims import claimed_for_model

    if not (add or remove or attributes):
        raise ValueError("Give --add FILE, --remove FILE or --attributes FILE.")
    check_writable(out, [".keras"])
    inputs = [
        model,
        names,
        *input_files([*(add or []), *(remove or []), *map(str, attributes or [])]),
    ]
    loaded = kgfit.load(model)

    from kgfit.models import ModelState, growth

    state = ModelState.of(loaded)
    to_add, to_remove = ([*map(Path, paths)] if paths else None for paths in (add, remove))
    describe = None
    if attributes or attributes_option or text_encoder:
        describe = partial(
            with_attributes, files=attributes, pairs=attributes_option, encoder=text_encoder
        )
    change = Change.of(state.knowledge, to_add, to_remove, names, describe, **reading.options())
    with claimed_for_model(out, graph := change.knowledge.graph, inputs, overwrite):
        growth.changed(state, change).save(out, include_optimizer=loaded.compiled)
    before, after = state.knowledge, change.knowledge
    added = len(after.known) - len(before.known) + len(change.removed)
    note(
        f"Added {added:,} fact{'s' * (added != 1)} and removed {len(change.removed):,}. New "
        f"entities: {graph.num_nodes - before.graph.num_nodes:,}; new relations: "
        f"{graph.num_relations - before.graph.num_relations:,}. Saved {out}."
    )
