"""Arguments that several commands share."""

import dataclasses
import functools
import importlib
import inspect
import sys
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
DataOrModel = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Files of facts, a folder, a dataset, or a .keras model."),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved .keras file.")]
ModelName = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="complex, distmult, transe, rotate, rescal, tucker, simple, quate, mure, pairre, "
        "transh, conve, rgcn or paths.",
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes the weights, batches and negatives.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace --out even if it is not this command's own output."),
]
Rerank = Annotated[bool, typer.Option(help="Fit the second stage, which also gives reasons.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Imports = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="The module or .py file of your own model."),
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each dataclass parameter, and gives `command` the dataclass.

    A command that opens a model also gets `--import`.
    """
    signature, keyword = inspect.signature(command, eval_str=True), inspect.Parameter.KEYWORD_ONLY
    groups: dict[str, Any] = {}
    parameters = []
    for name, parameter in signature.parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
        else:
            parameters.append(parameter.replace(kind=keyword))
    for group in groups.values():
        fields = inspect.signature(group, eval_str=True).parameters.values()
        parameters += [field.replace(kind=keyword) for field in fields]
    if any(parameter.annotation in (ModelFile, DataOrModel) for parameter in parameters):
        parameters.append(inspect.Parameter("imports", keyword, default=None, annotation=Imports))

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        for module in values.pop("imports", None) or ():
            _import(module)
        # A shell leaves the ~ in `--out=~/model.keras`.
        values |= {name: it.expanduser() for name, it in values.items() if isinstance(it, Path)}
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    flat.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _import(module: str) -> None:
    """Imports a module by its name, also from the working folder, or by its file's path."""
    path = Path(module).expanduser()
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
    sys.path.append(str(folder.resolve()))
    try:
        importlib.import_module(name)
    except ImportError as error:
        raise ValueError(f"Cannot import {module}: {error}.") from error
