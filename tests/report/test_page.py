import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgfit
from kgfit.report import charts, page
from kgfit.report.entity_map import entity_map


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_the_page_holds_the_metrics_the_curve_and_the_new_facts(trained, tiny):
    model = trained("complex")
    html = page(model)
    texts = Parsed(html).texts
    assert f"{model.evaluate(tiny.test, verbose=0)[0]:.3f}" in texts
    assert {"popularity", "reverse lookup", "common neighbours", "MRR by degree"} <= set(texts)
    assert len(re.search(r'points="([^"]*)"', html)[1].split()) == len(model.record.history)
    assert "|".join(model.discover(k=1).labels[0]) in "|".join(filter(None, texts))
    assert model.audit(k=1).reasons[0] in texts


@pytest.mark.slow
def test_labels_stay_text_and_the_page_loads_nothing(tiny):
    script, image = "<script>alert(1)</script>", '"><img src=x>'
    graph = tiny.with_names([("p0", script, image), ("with", f"{image}!", None)])
    parsed = Parsed(page(kgfit.ComplEx.from_graph(graph, hidden_channels=8), title=script))
    assert {script, image, f"{image}!"} <= set(parsed.texts)
    assert not parsed.tags & {"script", "img", "link"}
    assert not parsed.attributes & {"src", "href"}


def test_a_model_without_facts_gets_what_can_be_shown(trained):
    texts = Parsed(page(trained("complex").for_sharing())).texts
    assert "Map of the entities" in texts and "Most plausible new facts" not in texts


def test_a_large_graph_is_not_searched(trained, monkeypatch):
    monkeypatch.setattr(kgfit.report, "_MOST_SEARCHED", 100)
    monkeypatch.setattr(kgfit.report.audit, "_MOST_TO_MINE", 99)
    assert {"kgfit discover", "kgfit audit"} <= set(Parsed(page(trained("complex"))).texts)


def test_the_map_keeps_clusters_apart(tiny):
    model = kgfit.DistMult.from_graph(tiny, hidden_channels=8)
    teams = np.array([int(label[1:]) % 3 for label in tiny.entities])
    model.set_embeddings(np.eye(8)[teams] + np.random.default_rng(0).normal(0, 0.02, (20, 8)))
    dots = entity_map(model.predictor).dots
    places, team = np.array([dot[:2] for dot in dots]), [int(dot[2][1:]) % 3 for dot in dots]
    distances, together = (
        np.linalg.norm(places[:, None] - places, axis=2),
        np.equal.outer(team, team),
    )
    assert distances[together].max() < distances[~together].min()


@given(st.floats(-1e6, 1e6), st.floats(0, 1e6), st.floats(0, 1))
def test_an_axis_puts_a_value_where_its_ticks_say(low, span, share):
    axis = charts.Axis(low, low + span, 200, 10)
    places, texts = zip(*axis.ticks(), strict=True)
    value = low + share * span
    assert 2 <= len(places) <= 8
    assert axis(value) == pytest.approx(np.interp(value, list(map(float, texts)), places), abs=0.2)


@pytest.mark.slow
def test_a_model_that_was_trained_on_its_test_facts_gets_no_metrics(tiny):
    model = kgfit.ComplEx.from_graph(tiny, hidden_channels=8)
    model.compile()
    model.fit(np.concatenate([tiny.train, tiny.valid, tiny.test]), epochs=0)
    texts = Parsed(page(model)).texts
    assert "Most plausible new facts" in texts and "popularity" not in texts
