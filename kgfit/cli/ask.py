"""`kgfit predict`, `similar` and `discover`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kgfit.cli.messages import note
from kgfit.cli.options import ModelFile
from kgfit.cli.output import Output
from kgfit.cli.sources import Reading

if TYPE_CHECKING:
    from kgfit.inference.predictor import Predictor

Count = Annotated[int, Option("-k", "--top", min=1, metavar="N", help="How many answers.")]
Candidates = Annotated[
    list[str] | None, Option("--candidate", metavar="NAME", help="Choose among these only.")
]
OfType = Annotated[
    str | None, Option("--type", metavar="TYPE", help="Choose among the entities of this type.")
]
Why = Annotated[bool, Option("--why", help="Add each answer's best reason, and its rule.")]

Missing = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share of true facts that the graph lacks, such as 0.05."),
]


def predict(
    model: ModelFile,
    output: Output,
    reading: Reading,
    query: Annotated[
        list[str] | None,
        Argument(metavar="QUERY", help="HEAD RELATION, or all three with '?' for the one to find."),
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Answer each row; one cell is ? or empty.")
    ] = None,
    facts: Annotated[
        Path | None, Option(metavar="FILE", help="Score each row, a whole candidate fact.")
    ] = None,
    k: Count = 10,
    candidates: Candidates = None,
    of_type: OfType = None,
    by_role: Annotated[
        bool, Option("--role", help="Choose among those seen at that end of the relation.")
    ] = False,
    known: Annotated[bool, Option("--known", help="Rank known facts too, and mark them.")] = False,
    why: Why = False,
    rerank: Annotated[bool, Option(help="Use the second stage, if the model has one.")] = True,
    missing: Missing = None,
    lift: Annotated[bool, Option("--lift", help="Rank by lift over an answer's degree.")] = False,
) -> None:
    """Complete a fact or a file of queries, or score candidate facts.

    \b
    kgfit predict model.keras Portugal borders
    kgfit predict model.keras '?' currency Euro
    """
    from kgfit.data.reading import read_fact_rows, read_query_rows, rows_in_case_of

    if bool(query) + bool(queries) + bool(facts) != 1:
        raise ValueError("Give one of: a head and a relation, --queries FILE, --facts FILE.")
    if query and len(query) not in (2, 3):
        raise ValueError(
            f"Give HEAD RELATION or HEAD RELATION TAIL, with quotes around a name that has spaces "
            f"and around '?'; got {query}."
        )
    offered = _one_choice(candidates, of_type, "role" if by_role else None)
    given: Any = queries or facts or [query]
    is_whole = facts or (query and len(query) == 3 and "?" not in query)
    if is_whole and (offered or lift):
        raise ValueError(
            "A whole fact is scored, so it takes no --candidate, --type, --role or --lift."
        )
    with output.opened("scores" if is_whole else "answers", model, queries, facts) as write:
        rows = (read_fact_rows if is_whole else read_query_rows)(given, **reading.options())

        from kgfit.inference.questions import Questions

        loaded = _load(model)
        if reading.merge_case:
            rows = rows_in_case_of(rows, loaded.index.entities, loaded.index.relations)
        if query and len(query) == 3 and query[1] not in loaded.index.relations:
            _refuse_unquoted(loaded, query)
        questions = Questions(loaded, rows, not query, why, rerank, missing)
        if is_whole:
            write(questions.scored())
        else:
            table = questions.answered(k=k, exclude_known=not known, candidates=offered, lift=lift)
            write(table)
            if not len(table) and not known:
                note("Known facts are left out; --known offers them too.")
        for text in questions.notes:
            output.remark(text)


def similar(
    model: ModelFile,
    entities: Annotated[list[str], Argument(metavar="ENTITY", help="Labels or names.")],
    output: Output,
    k: Count = 10,
    candidates: Candidates = None,
    of_type: OfType = None,
) -> None:
    """List the entities whose vectors are nearest, by cosine."""
    offered = _one_choice(candidates, of_type)
    with output.opened("similar entities", model) as write:
        write(_load(model).most_similar(entities, k, offered).to_arrow())


def discover(
    model: ModelFile,
    output: Output,
    relations: Annotated[
        list[str] | None, Option("--relation", metavar="NAME", help="Search these relations only.")
    ] = None,
    k: Count = 20,
    missing: Missing = None,
    why: Why = False,
) -> None:
    """List the most plausible facts that the graph lacks."""
    with output.opened("new facts", model) as write:
        predictor = _load(model)
        explainer = predictor.explainer if why else None
        found = predictor.discover(relations or None, k, missing=missing, verbose=True)
        facts = found.to_arrow()
        write(explainer.with_reasons(facts, found.ids) if explainer else facts)
    if not len(facts):
        note(
            "The search leaves out known facts, and a second answer where a relation nearly always "
            "has one. `kgfit predict` answers for an entity that has none yet."
        )
    for text in found.notes:
        note(text)


def _load(path: Path) -> Predictor:
    import kgfit

    return kgfit.load_predictor(path)


def _refuse_unquoted(predictor: Predictor, words: list[str]) -> None:
    graph = predictor.index
    for known, name in (
        (graph.entities, " ".join(words[:2])),
        (graph.relations, " ".join(words[1:])),
    ):
        if name in known:
            raise ValueError(f"Put quotes around a name that has spaces: {name!r}.")


def _one_choice(*choices: Any) -> Any:
    given = [choice for choice in choices if choice]
    if len(given) > 1:
        raise ValueError("Give only one way to choose the candidates.")
    return given[0] if given else None
