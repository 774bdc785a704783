"""A model that reads attributes, on graphs whose links follow a known formula."""

import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import kgfit
from kgfit import KnowledgeGraph, workflow

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*in no training fact")]

SIZE = 400


class Towns:
    """Each town trades with three others, the likelier the larger and nearer they are."""

    def __init__(self):
        random = np.random.default_rng(0)
        self.places, self.people = random.uniform(0, 900, (SIZE, 2)), random.lognormal(9, 1, SIZE)
        distances = np.linalg.norm(self.places[:, None] - self.places, axis=-1)
        logits = np.log(self.people) - 4 * np.log(distances + 10) - 1e3 * np.eye(SIZE)
        self.logits = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        tails = np.argsort(-logits - random.gumbel(size=logits.shape), axis=1)[:, :3].ravel()
        self.facts = random.permutation(np.c_[np.arange(SIZE).repeat(3), 0 * tails, tails])
        is_new = (self.facts[:, ::2] % 10 == 0).any(axis=1)
        old = self.facts[~is_new]
        graph = KnowledgeGraph.from_ids(SIZE, 1, old[80:], old[:80], self.facts[is_new])
        self.graph = graph.with_attributes(self.table(np.arange(SIZE)), encoder="words")

    def table(self, rows, ids=None):
        return {
            "id": rows if ids is None else ids,
            "x": self.places[rows, 0],
            "y": self.places[rows, 1],
            "people": self.people[rows],
            "coast": [f"coast {row % 3}" for row in rows],
            "motto": [f"the secret motto of town {row}" for row in rows],
        }

    def formula_mrr(self):
        rivals = self.logits.copy()
        rivals[self.facts[:, 0], self.facts[:, 2]] = -np.inf
        ranks = [
            1 + (others > self.logits[head, tail]).sum()
            for head, _, tail in np.asarray(self.graph.test)
            for others in (rivals[head], rivals[:, tail])
        ]
        return np.mean(1 / np.array(ranks))


@pytest.fixture(scope="module")
def towns():
    return Towns()


@pytest.fixture(scope="module")
def model(towns):
    model = kgfit.DistMult.from_graph(towns.graph, hidden_channels=8, seed=0)
    model.compile()
    model.fit(towns.graph.train, epochs=5, verbose=0)
    return model.fit_reranker()


@pytest.mark.backend
def test_new_entities_are_placed_about_as_well_as_by_the_formula(towns, model):
    assessment = workflow.assess(model)
    assert assessment["unseen"]["count"] == len(towns.graph.test)
    assert assessment["unseen"]["mrr"] >= 0.9 * towns.formula_mrr()
    assert assessment["embedding"]["mrr"] < 0.1 and "The model beats" in assessment["verdict"]


def test_an_entity_without_facts_is_asked_about_and_offered_by_attributes_only(towns, model):
    head, _, tail = next(fact for fact in np.asarray(towns.graph.test) if fact[0] % 10 == 0)
    offered = model.predict_heads(0, tail, k=SIZE, exclude_known="train").ids
    assert len(offered) == len(set(offered)) and head in offered
    others = np.setdiff1d(towns.facts[towns.facts[:, 2] == tail, 0], head)
    rank = model.rank(np.array([[head, 0, tail]]), side="head").values.item()
    assert [it for it in offered if it not in others].index(head) + 1 == rank
    assert model.predict_tails(head, 0, k=3).to_arrow()["probability"].to_pylist() == [None] * 3
    assert head not in model.predict_heads(0, tail, k=SIZE, rerank=False, exclude_known=False).ids
    with pytest.raises(ValueError, match="in no training fact"):
        model.predict_tails(head, 0, rerank=False)


def test_an_answer_that_attributes_carry_cites_them_and_not_the_embedding(towns, model):
    why = model.explain(10, 0, tail := model.predict_tails(10, 0, k=1).ids[0])
    assert why.attributes.times is None and "Only attributes support this" in repr(why)
    assert why.attributes.values["x"] == pytest.approx(tuple(towns.places[[10, tail], 0]))

    heads = np.flatnonzero(np.arange(60) % 10)
    best = model.predict_tails(heads, 0, k=1, candidates=np.flatnonzero(np.arange(SIZE) % 10)).ids
    facts = np.c_[heads, 0 * heads, np.ravel(best)]
    cited = [why for fact in facts if (why := model.explain(*fact)).attributes]
    assert len(cited) > len(facts) / 3
    assert sum("x" in why.attributes.values for why in cited) > len(cited) / 2
    for why in cited:
        assert "times as likely" in why.to_arrow()["why"][-1].as_py()
        assert "embedding" not in repr(why) + why.without_reasons
    table = model.predictor.explainer.with_reasons(pa.table({"head": heads}), facts)
    assert sum("Attributes make" in cell for cell in table["why"].to_pylist()) == len(cited)

    farthest = max(heads, key=lambda town: np.linalg.norm(towns.places[town] - towns.places[1]))
    assert model.explain(1, 0, farthest).attributes is None


def test_probabilities_fall_along_the_order_that_attributes_give(model):
    assert "Attributes raise" in model.predictor.fitted.verdict
    for head in (1, 2, 3):
        answers = model.predict_tails(head, 0, k=200)
        chances = np.array(answers.probabilities)
        given = chances[~np.isnan(chances)]
        assert (np.diff(given[:100]) <= 1e-6).all() and given[100:].max() < given[10]
        facts = np.array([[head, 0, tail] for tail in answers.ids[4::-1]])
        assert model.predict_proba(facts) == pytest.approx(chances[4::-1], rel=1e-3, nan_ok=True)


def test_a_saved_model_answers_without_keras_or_a_text_runtime(model, tmp_path):
    model.save(path := tmp_path / "towns.keras")
    program = (
        f"import sys, kgfit; p = kgfit.load_predictor({str(path)!r}); "
        "print(p.predict_tails(10, 0).ids, {'keras', 'onnxruntime'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == f"{model.predict_tails(10, 0).ids} set()"
    assert kgfit.load(path).graph.attributes.of_entity(3)["coast"] == "coast 0"


def test_update_takes_the_attributes_of_new_entities(towns, model):
    updated = model.update(attributes=towns.table(np.array([20]), ids=[SIZE]))
    twin, own = (updated.predict_tails(it, 0, k=5, exclude_known=False) for it in (SIZE, 20))
    assert len({*twin.ids} & {*own.ids}) >= 4
    with_fact = model.update(add=np.array([[SIZE, 0, 1]]))
    assert len(with_fact.predict_tails(SIZE, 0, k=3)) == 3


def test_update_takes_the_options_of_attributes(towns, model):
    table = towns.table(np.array([20]), ids=[SIZE]) | {"mayor": ["nobody"]}
    updated = model.update(attributes=table, attribute_options={"ignore": ["mayor"]})
    assert set(updated.graph.attributes) == set(model.graph.attributes)


def test_a_shared_model_holds_no_attributes(model, tmp_path):
    model.for_sharing().save(tmp_path / "shared.keras")
    with zipfile.ZipFile(tmp_path / "shared.keras") as archive:
        assert not [name for name in archive.namelist() if "attributes" in name]
        assert not any(b"motto" in archive.read(name) for name in archive.namelist())


def test_noise_changes_no_rank():
    graph, random = kgfit.datasets.load("countries"), np.random.default_rng(0)
    noise = {name: random.normal(size=graph.num_nodes) for name in "abc"}
    noise["kind"] = random.choice(list("pqrs"), graph.num_nodes)
    noisy = graph.with_attributes({"id": list(graph.entities)} | noise)
    model = kgfit.PathRanker.from_graph(noisy, seed=0)
    model.fit(noisy.train, validation_data=noisy.valid, verbose=0)
    assert "no clear gain" in model.predictor.fitted.verdict
    assert np.array_equal(
        model.rank(noisy.test).values, model.for_graph(graph).rank(graph.test).values
    )
