import numpy as np
import pyarrow as pa
import pytest

from kgfit import KnowledgeGraph
from kgfit.evidence import Adjacency
from kgfit.evidence.attributes.pairs import Queries, pair_features
from kgfit.evidence.attributes.scaler import Scaler
from kgfit.evidence.attributes.towers import Towers, TowerWeights
from kgfit.evidence.attributes.words import Mentions, rarities, words_of

TABLE = {
    "id": ["paris", "london", "lyon", "sydney"],
    "about": ["Paris, on the Seine", "London; a city", "Lyon, a city south of Paris", None],
    "geo.lat": [48.857, 51.507, 45.764, -33.868],
    "geo.long": [2.352, -0.128, 4.836, 151.209],
    "country": ["FR", "GB", "fr.", None],
}
GRAPH = KnowledgeGraph.from_triplets([("paris", "near", "london"), ("london", "near", "lyon")])


def fitted(graph):
    return Scaler.fit(graph.attributes, np.asarray(graph.train), graph.num_nodes, print)


@pytest.fixture(scope="module")
def graph():
    return GRAPH.with_attributes(
        TABLE, text="about", numbers=["geo.lat", "geo.long"], categories="country", encoder="words"
    )


@pytest.fixture(scope="module")
def towers(graph):
    profiles, random = fitted(graph)[1], np.random.default_rng(0)
    shapes = TowerWeights.shapes(profiles.width, 1)
    return Towers(TowerWeights(*(random.normal(0, 0.1, it).astype("f") for it in shapes)), profiles)


def test_latitude_and_longitude_give_distances_on_the_globe(towers):
    points = towers.profiles.points
    kilometres = 6371 * 2 * np.arcsin(np.linalg.norm(points - points[0], axis=1) / 2)
    assert kilometres == pytest.approx([0, 344, 392, 16961], rel=0.005)


def test_coordinates_under_other_names_are_found_by_the_links():
    random = np.random.default_rng(0)
    places = random.random((200, 2))
    nearest = np.linalg.norm(places[:, None] - places, axis=-1).argsort(axis=1)[:, 1]
    graph = KnowledgeGraph.from_ids(200, 1, np.c_[np.arange(200), 0 * nearest, nearest])
    table = {
        "id": np.arange(200),
        "u": places[:, 0],
        "noise": random.random(200),
        "v": places[:, 1],
    }
    assert [it.name for it in fitted(graph.with_attributes(table))[0].coordinates] == ["u", "v"]


def test_a_name_is_found_in_another_text_and_a_category_in_any_case(graph, towers):
    words, name_lengths = words_of(graph.attributes.texts(4))
    assert name_lengths.tolist() == [1, 1, 1, 0]
    assert words[2, 5] == words[0, 0] and words[0, 0] not in words[1] and not words[3].any()
    paris, london, lyon, sydney = towers.profiles.categories[:, 0]
    assert paris == lyon != london and sydney == 0


@pytest.mark.parametrize("seed", range(3))
def test_mentions_are_those_that_a_search_of_all_texts_finds(seed):
    texts = np.random.default_rng(seed).choice(list("abcdefghijklmnopqrstuvwxyz"), (30, 4))
    words, lengths = words_of(pa.array([f"{a}, {b} {c} {d}" for a, b, c, d in texts] + [""]))
    *found, of_empty = Mentions(words, lengths, rarities(words)).around(np.arange(31))
    for own, row in enumerate(found):
        named = {at for at, it in enumerate(texts) if it[0] in texts[own] or texts[own, 0] in it}
        assert {*row} == named and (row != own).sum() == len(named) - 1
    assert {*of_empty} == {30}


def test_the_reverse_score_is_that_of_the_opposite_query(towers):
    anchors, roles, ids = np.array([0, 2]), np.array([0, 1]), np.array([[1, 3], [0, 1]])
    expected = [
        towers.queries(row, np.full(2, 1 - role)) @ towers.vectors[anchor]
        for anchor, role, row in zip(anchors, roles, ids, strict=True)
    ]
    assert towers.reverse_scores(anchors, roles, ids) == pytest.approx(np.array(expected), abs=1e-3)


def test_a_pairs_features_do_not_depend_on_the_rest_of_the_batch(graph, towers):
    adjacency = Adjacency.of(np.asarray(graph.train), 4, 1)
    queries = Queries.of(towers, adjacency, np.arange(4), np.array([0, 1, 0, 1]))
    ids = np.tile(np.arange(4), (4, 1))

    def features(queries, ids):
        parts = pair_features(towers, adjacency, queries, ids).values()
        return np.dstack(np.broadcast_arrays(*(it for part in parts for it in part)))

    whole = features(queries, ids)
    for row, place in np.ndindex(4, 4):
        alone = features(queries[[row]], np.array([[place]]))
        assert alone[0, 0] == pytest.approx(whole[row, place], abs=1e-3)


def test_a_later_entity_gets_the_profile_of_its_twin(graph):
    scaler, profiles = fitted(graph)
    grown = graph.with_attributes(
        {name: cells[:1] for name, cells in TABLE.items()} | {"id": ["z"]}
    )
    scaler = Scaler.from_arrays(scaler.arrays())
    updated = scaler.updated(profiles, graph.attributes, grown.attributes, 5)
    assert updated.inputs([4, 1]) == pytest.approx(profiles.inputs([0, 1]), abs=1e-3)


def test_an_update_cannot_change_the_width_of_ready_vectors():
    graph = KnowledgeGraph.from_ids(3, 1, facts := np.array([[0, 0, 1]]))
    before, now = (graph.with_attributes(np.eye(3, width)).attributes for width in (4, 6))
    scaler, profiles = Scaler.fit(before, facts, 3, print)
    with pytest.raises(ValueError, match="hold 4 numbers, but the new ones hold 6"):
        scaler.updated(profiles, before, now, 3)
