"""`kgfit tune`."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import shlex
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from kgfit.cli import settings
from kgfit.cli.messages import note
from kgfit.cli.options import AsJson, Data, Overwrite, Rerank, Seed
from kgfit.cli.output import print_json
from kgfit.cli.sources import Source, described

if TYPE_CHECKING:
    from kgfit.tuning import BudgetSearch, KGEHyperModel
    from kgfit.workflow import Plan

# The share of the budget that is kept for saving the winner.
_RESERVED = 0.01


@dataclasses.dataclass(frozen=True)
class Cluster:
    """This process's part in a search that several share."""

    role: Annotated[
        str | None, Option(metavar="NAME", help="To share a search: chief, or a worker's name.")
    ] = None
    port: Annotated[int, Option(metavar="N", help="Where the chief listens.")] = 8470
    host: Annotated[
        str, Option(metavar="ADDRESS", help="The chief's address. It asks for no password.")
    ] = "127.0.0.1"

    @property
    def is_worker(self) -> bool:
        """Whether this process only runs trials, and leaves the saving to the chief."""
        return self.role not in (None, "chief")

    def joined(self) -> contextlib.AbstractContextManager:
        from kgfit.tuning import distributed

        if self.role is not None:
            return distributed(self.role, self.port, self.host)
        if self != Cluster():
            raise ValueError("--port and --host say where the chief is, so they need --role.")
        return contextlib.nullcontext()


def tune(
    data: Data,
    source: Source,
    cluster: Cluster,
    minutes: Annotated[float, Option(metavar="N", help="How long to search.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to save the best model. [default: tuned.keras]"),
    ] = None,
    overwrite: Overwrite = False,
    model: Annotated[
        str | None, Option(metavar="NAMES", help="Search these, such as complex,mure, or all.")
    ] = None,
    space: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUES", help="Narrow a setting: to 0.1, 0,0.1 or 0..0.5."),
    ] = None,
    options: Annotated[
        list[str] | None,
        Option("--option", metavar="NAME=VALUE", help="A fixed argument of the model: p_norm=1."),
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Stop after N trials.")] = None,
    rerank: Rerank = True,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Search for the best settings on validation facts.

    It tries the default recipe first, and prints the command that trains the winner. A search that
    was stopped resumes under the same command.
    """
    start = time.monotonic()
    from kgfit import checks
    from kgfit.data.reading import input_files
    from kgfit.storage.atomic import check_writable
    from kgfit.storage.claims import claimed_for_model

    checks.positive("--minutes", minutes)
    is_named, out = out is not None, out or Path("tuned.keras")
    if out.exists() and not (is_named or overwrite):
        raise FileExistsError(f"{out} exists. Name a file with --out, or give --overwrite.")
    check_writable(out, [".keras"])
    narrowed = _narrowed([*(space or []), *([f"model={model.lower()}"] if model else [])])
    graph = source.load(data)
    claim = claimed_for_model(out, graph, [*input_files(data), *source.tables], overwrite)
    with contextlib.nullcontext() if cluster.is_worker else claim:
        from kgfit.cli.progress import ShownProgress
        from kgfit.tuning import KGEHyperModel
        from kgfit.workflow.checkpoints import interrupted_path
        from kgfit.workflow.training import encode_text

        fixed = settings.parsed(options or [], "--option")
        hypermodel = KGEHyperModel(graph, options=fixed, seed=seed, keep=1, **narrowed)
        for line in described(graph).split("\n"):
            note(line)
        if rerank and not cluster.is_worker:
            with ShownProgress() as progress:
                encode_text(graph, progress)
        left = max((1 - _RESERVED) * minutes - (time.monotonic() - start) / 60, 1e-6)
        tuner, is_interrupted = _search(hypermodel, cluster, left, trials, out)
        if cluster.is_worker:
            return
        if not (is_interrupted or tuner.oracle.get_best_trials()[0].score):
            shutil.rmtree(tuner.project_dir)  # Or the same command would resume at this dead end.
            raise ValueError("No trial gave a model; the lines above say what became of each.")
        # An unfinished search must neither replace a finished model nor block its own resuming.
        is_aside = is_interrupted and (out.exists() or not is_named)
        path = interrupted_path(out, graph) if is_aside else out
        _save_best(tuner, path, rerank and not is_interrupted)
        command = _command(data, source, hypermodel.plan(tuner.get_best_hyperparameters()[0]), out)
        command += "" if rerank else " --no-rerank"
        _report(tuner, command, as_json)
        if is_interrupted:
            note(f"Interrupted. Saved the best so far to {path}. Run the same command to resume.")
            raise Exit(130)
        shutil.rmtree(tuner.project_dir)
    note(f"Saved {out}. No test fact was scored; for that: kgfit evaluate {shlex.quote(str(out))}")


def _search(
    hypermodel: KGEHyperModel, cluster: Cluster, minutes: float, trials: int | None, out: Path
) -> tuple[BudgetSearch, bool]:
    """The tuner after its search, and whether Ctrl-C cut that short."""
    from kgfit.cli.progress import ShownProgress
    from kgfit.tuning import BudgetSearch

    folder = {"directory": out.parent, "project_name": f"{out.name}.search-{hypermodel.name[6:]}"}
    # KerasTuner prints, even when told to be silent.
    with cluster.joined(), ShownProgress() as progress, contextlib.redirect_stdout(io.StringIO()):
        tuner = BudgetSearch(hypermodel, minutes, trials, progress, **folder)
        try:
            tuner.search()
        except KeyboardInterrupt:
            if cluster.is_worker or not tuner.oracle.end_order:
                raise
            return tuner, True
    return tuner, False


def _save_best(tuner: BudgetSearch, path: Path, rerank: bool) -> None:
    from kgfit.cli.progress import ShownProgress
    from kgfit.workflow.training import add_reranker

    best = tuner.get_best_models()[0]
    if rerank:
        with ShownProgress() as progress:
            add_reranker(best, progress)
    best.save(path)


def _narrowed(assignments: list[str]) -> dict[str, Any]:
    """Each setting's value, its choices `a,b` as a list, or its range `a..b` as a tuple."""
    from kgfit import checks
    from kgfit.tuning.space import SETTINGS

    space: dict[str, Any] = {}
    for text in assignments:
        name, equals, values = text.partition("=")
        kind, parts = (tuple, values.split("..")) if ".." in values else (list, values.split(","))
        each = [settings.parsed([f"{name}{equals}{part}"], "--set").popitem() for part in parts]
        space[checks.one_of("--set", each[0][0], SETTINGS)] = kind(value for _, value in each)
    return space


def _report(tuner: BudgetSearch, command: str, as_json: bool) -> None:
    oracle = tuner.oracle
    best, first = oracle.get_best_trials()[0], oracle.get_trial(oracle.start_order[0])
    if as_json:
        scores = {"val_mrr": best.score, "first_val_mrr": first.score}
        print_json({"trials": len(oracle.end_order), **scores, "command": command})
        return
    note(
        f"Trial {int(best.trial_id) + 1} of {len(oracle.end_order)} is best, with a validation MRR "
        f"of {best.score:.4f} against {first.score:.4f} for the first. To train it again:"
    )
    print(command)


def _command(data: list[str], source: Source, plan: Plan, out: Path) -> str:
    """The `kgfit train` that reads and splits the data in the same way, and follows `plan`."""
    options, recipe = dict(plan.options), dict(plan.recipe)
    words = [*_flags(source), "--model", plan.model, "--channels", options.pop("hidden_channels")]
    words += ["--epochs", recipe.pop("epochs"), "--patience", plan.patience, "--seed", plan.seed]
    words += [*settings.spelled(recipe, "--set"), *settings.spelled(options, "--option")]
    data = [f"./{path}" if path.startswith("-") and path != "-" else path for path in data]
    return shlex.join(["kgfit", "train", *data, *map(str, [*words, "--out", out])])


def _flags(source: Source) -> Iterator[Any]:
    for name, given in dataclasses.asdict(source).items():
        flag = name.replace("_", "-")
        if isinstance(given, bool):
            yield f"--{flag}" if given else f"--no-{flag}"
        elif given is not None:
            for value in given if isinstance(given, list) else [given]:
                yield from (f"--{flag}", value)
