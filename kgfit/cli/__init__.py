"""The `kgfit` command.

Modules here import NumPy, Arrow and Keras inside their functions, so that `--help` is quick.
"""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from kgfit import __version__
from kgfit.cli import (
    ask,
    audit,
    compare,
    demo,
    evaluate,
    explain,
    export,
    inspect,
    report,
    train,
    tune,
    update,
)
from kgfit.cli.messages import complain, warn
from kgfit.cli.options import with_groups
from kgfit.startup import cache_compiled_programs, choose_command_backend, collecting_rarely

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    demo.demo,
    inspect.inspect,
    train.train,
    tune.tune,
    compare.compare,
    evaluate.evaluate,
    ask.predict,
    explain.explain,
    ask.similar,
    ask.discover,
    audit.audit,
    update.update,
    export.export,
    report.report,
):
    app.command()(with_groups(command))


# Typer's own `--help` here would import Pydantic, which doubles the time of a command's `--help`.
@app.callback(invoke_without_command=True, add_help_option=False)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    explain: Annotated[bool, typer.Option("-h", "--help", help="Show this message.")] = False,
) -> None:
    """Find the missing facts of a knowledge graph. Start with `kgfit demo`."""
    if version or explain or context.invoked_subcommand is None:
        print(f"kgfit {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. A fault in the input is told in one line."""
    choose_command_backend()
    cache_compiled_programs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A pipe on Windows could not hold every label.
    with warnings.catch_warnings(), collecting_rarely():
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        try:
            status = app(arguments, prog_name="kgfit", standalone_mode=False)
            sys.stdout.flush()
        except typer.TyperException as error:
            complain(f"{error.format_message()} See --help.")
            return 2
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would flush again on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (ValueError, OSError, MemoryError) as error:
            if os.environ.get("KGFIT_DEBUG"):
                raise
            complain(error)
            return 1
    return status or 0
