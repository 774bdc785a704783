"""`kgfit inspect`."""

from kgfit.cli.messages import warn
from kgfit.cli.options import AsJson, Data
from kgfit.cli.output import print_json
from kgfit.cli.sources import Source, described
from kgfit.data.errors import ReadingError


def inspect(data: Data, source: Source, as_json: AsJson = False) -> None:
    """Show how data is read, and how `train` would split it."""
    graph = source.read(data)
    try:
        graph = source.split(graph)
    except ValueError as error:
        if source.asks_for_split or isinstance(error, ReadingError):
            raise
        warn(str(error))
    if as_json:
        print_json(graph.summary())
    else:
        print(described(graph))
