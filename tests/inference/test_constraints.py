"""Answers are of the right kind, and those that are known are shown as known."""

import numpy as np
import pytest

import kgfit
from kgfit.data.knowledge import Knowledge
from kgfit.inference.constraints import Constraints


@pytest.fixture(scope="module")
def untyped():
    """A model with random weights, of the countries without their types."""
    graph = kgfit.datasets.load("countries")
    splits = (getattr(graph, split).labels() for split in ("train", "valid", "test"))
    return kgfit.DistMult.from_graph(kgfit.KnowledgeGraph.from_triplets(*splits), 4, seed=0)


def test_without_types_only_continents_answer_for_a_continent(untyped):
    continents = {
        tail for _, relation, tail in untyped.graph.train.labels() if relation == "continent"
    }
    assert {*untyped.predict_tails("Spain", "continent", 50).labels} == continents - {"Europe"}
    assert len(untyped.predict_tails("Spain", "continent", 50, plausible=False)) == 50


def test_inferred_kinds_hide_no_held_out_fact_of_the_countries(untyped):
    held_out = untyped.knowledge.held_out
    assert not Constraints.of(untyped.knowledge).forbids(*held_out.T).any()


def test_known_answers_are_named_and_a_single_one_is_said_to_be(untyped):
    answers = untyped.predict_tails("Spain", "continent")
    assert answers.known == ["Europe"] and "Europe" not in answers.labels
    assert "Already known: Spain continent Europe. This relation nearly" in repr(answers)
    borders = untyped.predict_heads("borders", ["Portugal", "Japan"])
    assert borders.known == [["Spain"], []]
    assert borders.notes == ["Already known: Spain borders Portugal."]
    assert not untyped.predict_tails("Spain", "continent", exclude_known=False).notes


@pytest.mark.parametrize(
    ("seen", "fitting", "other"),
    [
        ("Person", "Person;Director", "City"),
        ("Person;Director", "Person", "City"),
        ("Thing|Gene", "Gene|Thing", "Thing|Drug"),
    ],
)
def test_an_entity_with_several_types_fits_by_its_most_telling(seen, fitting, other):
    facts = [("x", "r", "seen"), ("fitting", "s", "other")]
    types = [("seen", "S", seen), ("fitting", "F", fitting), ("other", "O", other)]
    graph = kgfit.KnowledgeGraph.from_triplets(facts).with_names(types)
    ids = graph.entities.ids(["seen", "fitting", "other"])
    misfits = Constraints.of(Knowledge(graph)).misfits(np.array(0), ids)
    assert misfits.tolist() == [False, False, True]
