"""Arguments that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA", help="Files of facts, a folder, a dataset, or - for standard input."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved .keras file.")]
ModelName = Annotated[
    str, typer.Option(metavar="NAME", help="complex, distmult, transe, rotate or rgcn.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes the weights, batches and negatives.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace --out even if it is not this command's own output."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each dataclass parameter, and gives `command` the dataclass."""
    signature, keyword = inspect.signature(command), inspect.Parameter.KEYWORD_ONLY
    groups: dict[str, Any] = {}
    parameters = []
    for name, parameter in signature.parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
        else:
            parameters.append(parameter.replace(kind=keyword))
    for group in groups.values():
        parameters += [
            inspect.Parameter(field.name, keyword, default=field.default, annotation=field.type)
            for field in dataclasses.fields(group)
        ]

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        # A shell leaves the ~ in `--out=~/model.keras`.
        values |= {name: it.expanduser() for name, it in values.items() if isinstance(it, Path)}
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    flat.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat
