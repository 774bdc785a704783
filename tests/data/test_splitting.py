import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit import KnowledgeGraph

PAIRS = [(f"n{a}", f"n{(a + step) % 20}") for a in range(20) for step in range(1, 6)]
NEAR = [(a, "near", b) for pair in PAIRS for a, b in (pair, pair[::-1])]


def assert_honest(before, after):
    splits = [after.train.labels(), after.valid.labels(), after.test.labels()]
    assert sorted(row for rows in splits for row in rows) == sorted(set(before))
    pairs = [{frozenset(row[::2]) for row in rows} for rows in splits]
    assert sum(map(len, pairs)) == len(set.union(*pairs))
    assert {end for row in splits[0] for end in row[::2]} == set(after.entities)
    assert {row[1] for row in splits[0]} == set(after.relations)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*map(st.sampled_from, ("abcdef", "rst", "abcdef"))), min_size=12))
def test_any_split_is_honest_or_refused(rows):
    with warnings.catch_warnings(action="ignore"):
        try:
            graph = KnowledgeGraph.from_triplets(rows).split(0.2, 0.2, seed=len(rows))
        except ValueError as error:
            assert "Nothing can be held out" in str(error)
        else:
            assert_honest(rows, graph)


def test_symmetric_pairs_stay_together_and_sizes_are_met():
    graph = KnowledgeGraph.from_triplets(NEAR * 5).split(valid=0.1, test=30)
    assert_honest(NEAR, graph)
    assert (len(graph.valid), len(graph.test)) == (20, 30)


def test_mirrored_relations_stay_together():
    rows = [(a, ("father", "mother")[at % 2], b) for at, (a, b) in enumerate(PAIRS)]
    rows += [(b, "son", a) for a, b in PAIRS]
    graph = KnowledgeGraph.from_triplets(rows)
    assert_honest(rows, graph.split(0.1, 0.1))
    with pytest.raises(ValueError, match="'son'"):
        graph.split(relations="father")


def test_a_hub_explains_itself_and_a_shortage_gives_the_real_sizes():
    hub = [("hub", "r", f"leaf{n}") for n in range(10)]
    with pytest.raises(ValueError, match="needed to keep an entity"):
        KnowledgeGraph.from_triplets(hub).split(0.2, 0.2)
    core = [(a, "r", b) for a in "abcde" for b in "abcde" if a < b]
    with pytest.warns(UserWarning, match="of 8 asked"):
        graph = KnowledgeGraph.from_triplets(hub + core).split(0.4, 0.4)
    assert f"{len(graph.test)} test facts of 8 asked" in str(graph) and len(graph.valid)


def test_a_relation_that_cannot_be_held_out_is_named():
    graph = KnowledgeGraph.from_triplets([*NEAR, ("n0", "rare", "n10")]).split()
    assert "1 relation cannot be held out: 'rare'" in str(graph)


def test_chosen_relations_only():
    rows = [(a, ("treats", "binds")[at % 2], b) for at, (a, b) in enumerate(PAIRS)]
    rows += [(b, "causes", a) for a, b in PAIRS[:20]]
    graph = KnowledgeGraph.from_triplets(rows).split(0.1, 0.2, relations=["treats"])
    assert_honest(rows, graph)
    assert [row[1] for row in graph.valid.labels() + graph.test.labels()] == ["treats"] * 15


def test_weights_follow_their_facts_and_none_keeps_a_split():
    weights = {row: at for at, row in enumerate(NEAR)}
    graph = KnowledgeGraph.from_triplets([(*row, weights[row]) for row in NEAR], weight=3).split()
    again = graph.split(valid=0.2, test=None, seed=1)
    assert_honest(NEAR, again)
    assert again.test.labels() == graph.test.labels() and len(again.valid) > len(graph.valid)
    assert again.valid.weights.tolist() == [weights[row] for row in again.valid.labels()]


@pytest.mark.parametrize("spell", [str, "2024-01-{:02}".format, "2024/01/{:02} 10:00".format, int])
def test_by_a_column_the_latest_facts_are_held_out(spell):
    days = [*np.random.default_rng(0).permutation(20).tolist(), 0]
    heads = [*days[:20], 19]  # The last fact was also known on the first day.
    table = {"s": heads, "p": ["r"] * 21, "o": ["x"] * 21, "When": [spell(d + 1) for d in days]}
    graph = KnowledgeGraph.from_triplets(table).split(2, 2, by="when")
    assert {row[0] for row in graph.test.labels()} == {"17", "18"}
    assert {row[0] for row in graph.valid.labels()} == {"15", "16"}


def test_a_column_can_name_the_splits_but_never_gives_a_guessed_date():
    table = {"s": list("abc"), "p": list("rrr"), "o": list("bca"), "set": ["Test", "train", "dev"]}
    graph = KnowledgeGraph.from_triplets(table | {"day": ["01/02/2024"] * 3})
    split = graph.split(by="set")
    assert (split.valid.labels(), split.test.labels()) == ([("c", "r", "a")], [("a", "r", "b")])
    with pytest.raises(ValueError, match="01/02/2024"):
        graph.split(by="day")
    with pytest.raises(ValueError, match="'set', 'day'"):
        graph.split(by="year")


@pytest.mark.parametrize("options", [{"test": 1.0}, {"valid": -1}, {"test": 200}, {"seed": "x"}])
def test_nonsense_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KnowledgeGraph.from_triplets(NEAR).split(**options)


@pytest.mark.slow
def test_another_process_gets_the_same_ids_and_splits():
    split = f"KnowledgeGraph.from_triplets({NEAR}).split(seed=3)"
    program = f"from kgfit import KnowledgeGraph; print({split}.test[:, :].tolist())"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment)
    graph = KnowledgeGraph.from_triplets(NEAR)
    here, other = (np.asarray(graph.split(seed=seed).test).tolist() for seed in (3, 4))
    assert printed.strip() == str(here) != str(other)
