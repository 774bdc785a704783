"""`kgfit evaluate`, and the table of metrics that `train` and `demo` print too."""

import dataclasses
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kgfit.cli.options import AsJson, ModelFile
from kgfit.cli.output import print_json, print_table
from kgfit.cli.sources import Reading

_OWN_ROWS = ("model", "unseen", "embedding")
_HITS = {"hits_at_1": "Hits@1", "hits_at_3": "Hits@3", "hits_at_10": "Hits@10"}


def evaluate(
    model: ModelFile,
    reading: Reading,
    data: Annotated[
        str | None,
        Argument(metavar="DATA", help="A file, folder or dataset. By default the model's own."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="test or valid. [default: test]")
    ] = None,
    side: Annotated[str, Option(metavar="NAME", help="Rank the head, tail or both.")] = "both",
    filtered: Annotated[bool, Option(help="Leave the other true answers out.")] = True,
    baselines: Annotated[bool, Option(help="Rank by the trivial rules too.")] = True,
    per_relation: Annotated[bool, Option("--per-relation", help="Add a row a relation.")] = False,
    sample: Annotated[
        int | None, Option(metavar="N", help="Rank N facts. A large graph is sampled by default.")
    ] = None,
    relation: Annotated[
        str | None,
        Option(metavar="NAME", help="Instead, AUROC and so on over all pairs of this relation."),
    ] = None,
    ks: Annotated[
        list[int] | None,
        Option("-k", min=1, metavar="N", help="With --relation: recall at N. [default: 100, 1000]"),
    ] = None,
    max_pairs: Annotated[
        int | None, Option(min=1, metavar="N", help="With --relation: sample past N pairs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rank held-out facts by a model and by the baselines."""
    import kgfit
    from kgfit import checks
    from kgfit.data.reading import input_files

    checks.one_of("--split", split or "test", ("test", "valid"))
    if relation is None and (ks or max_pairs):
        raise ValueError("-k and --max-pairs belong to --relation, which is not given.")
    if relation is not None and (
        side != "both" or per_relation or sample or not filtered or not baselines
    ):
        raise ValueError("--relation measures pairs, so it takes none of the options for ranks.")
    loaded = kgfit.load(model, compile=False) if relation is None else kgfit.load_predictor(model)
    facts = None
    if data == "-" or (
        data is not None and input_files(data) and not Path(data).expanduser().is_dir()
    ):
        if split:
            raise ValueError(f"{data} is one file, so it has no {split} split. Leave out --split.")
        facts = loaded.graph.encode(data, **reading.options())
    elif data is not None:
        split = split or "test"
        if not len(facts := getattr(kgfit.datasets.resolve(data, **reading.options()), split)):
            raise ValueError(f"{data} holds no {split} facts.")
    if relation is not None:
        if facts is None and split:
            facts = getattr(loaded.graph, split)
        options = {name: it for name, it in (("k", ks), ("max_pairs", max_pairs)) if it}
        pairs = loaded.evaluate_pairs(relation, facts, **options)
        return print_json(dataclasses.asdict(pairs)) if as_json else print(pairs)
    assessment = kgfit.workflow.assess(
        loaded,
        facts,
        split=split,
        sample=sample,
        baselines=baselines,
        progress=sys.stderr.isatty(),
        side=side,
        filtered=filtered,
    )
    return print_json(assessment) if as_json else print_assessment(assessment, per_relation)


def print_assessment(assessment: dict[str, Any], per_relation: bool = False) -> None:
    """The model's metrics beside the baselines', and the verdict."""
    print(f"\n{assessment['title']}")
    print_table(
        ["", "MRR", "95% CI", *_HITS.values(), "Mean rank", "Facts"],
        [
            [
                row["name"],
                row["mrr"],
                "–".join(f"{end:.3f}" for end in row["intervals"]["mrr"] or []),
                *(row[name] for name in _HITS),
                round(Decimal(row["mean_rank"]), 1),
                row["count"],
            ]
            for row in (*map(assessment.get, _OWN_ROWS), *assessment["baselines"])
            if row
        ],
    )
    if assessment["verdict"]:
        print(assessment["verdict"])
    if per_relation:
        print()
        print_table(
            ["Relation", "Facts", "MRR", *_HITS.values(), "Best baseline's MRR"],
            [
                [
                    *(row[name] for name in ("name", "count", "mrr", *_HITS)),
                    max(row["baselines"].values(), default=None),
                ]
                for row in assessment["by_relation"]
            ],
        )
    sys.stdout.flush()
