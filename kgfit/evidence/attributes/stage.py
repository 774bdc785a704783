"""A second stage that also reads the entities' attributes."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from kgfit.data.attributes.columns import Attributes
from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import stored
from kgfit.evidence.attributes.lists import JointLists, unseen
from kgfit.evidence.attributes.network import Correction
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.attributes.scaler import Scaler
from kgfit.evidence.attributes.towers import Towers, TowerWeights
from kgfit.evidence.attributes.verdict import AttributeVerdict
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.threads import slices
from kgfit.storage.members import Arrays, nested, within

_LONGEST_LIST = 256
_MOST_GIVEN = 2**13


@dataclass(frozen=True, eq=False)
class AttributeModel:
    """All that was fitted to a graph's attributes. Only the towers' profiles hold entities."""

    scaler: Scaler
    towers: Towers
    correction: Correction
    verdict: AttributeVerdict

    def scores(self, lists: JointLists) -> np.ndarray:
        corrections = lists.corrections(self.correction)
        return lists.scores(corrections, self.verdict.trust, self.verdict.welcome)

    def updated(self, before: Attributes, now: Attributes, num_nodes: int) -> AttributeModel:
        """The same weights, for a graph with more entities or other values. Nothing is trained."""
        profiles = self.scaler.updated(self.towers.profiles, before, now, num_nodes)
        return replace(self, towers=Towers(self.towers.weights, profiles))

    def arrays(self) -> dict[str, np.ndarray]:
        return nested(
            scaler=self.scaler.arrays(),
            profiles=self.towers.profiles.arrays(),
            towers=self.towers.weights._asdict(),
            correction=self.correction._asdict(),
            verdict=np.array(self.verdict, np.float64),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, num_relations: int) -> AttributeModel:
        def weights(part: str, shapes: TowerWeights | Correction) -> list[np.ndarray]:
            named = shapes._asdict().items()
            return [stored(arrays, f"{part}.{name}", np.float32, shape) for name, shape in named]

        profiles = Profiles.from_arrays(within(arrays, "profiles"))
        features = len(stored(arrays, "correction.means", np.float32, (None,)))
        towers = weights("towers", TowerWeights.shapes(profiles.width, num_relations))
        return cls(
            Scaler.from_arrays(within(arrays, "scaler")),
            Towers(TowerWeights(*towers), profiles),
            Correction(*weights("correction", Correction.shapes(features, num_relations))),
            AttributeVerdict(*stored(arrays, "verdict", np.float64, (5,)).tolist()),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class AttributeStage(SecondStage):
    """Adds the attributes' candidates to each shortlist, and corrects all its scores.

    Unlike a plain second stage, it belongs to the entities of one graph.
    """

    attributes: AttributeModel

    @classmethod
    def over(cls, stage: SecondStage, attributes: AttributeModel) -> AttributeStage:
        return cls(**_parts(stage), attributes=attributes)

    @cached_property
    def plain(self) -> SecondStage:
        """The stage without the attributes."""
        return SecondStage(**_parts(self))

    def shortlist(
        self,
        graph: Adjacency,
        first_stage: FirstStage | None,
        anchors: np.ndarray,
        roles: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._has_no_say(graph):
            return self.plain.shortlist(graph, first_stage, anchors, roles)
        queries, towers = graph.queries(anchors, roles), self.attributes.towers
        ids = np.full((len(anchors), _LONGEST_LIST), -1, np.int32)
        scores = np.full(ids.shape, -np.inf, np.float32)
        for rows, lists in JointLists.in_blocks(self.plain, towers, graph, first_stage, queries):
            found = self.attributes.scores(lists)
            order = np.argsort(-found, axis=1, kind="stable")[:, :_LONGEST_LIST]
            ids[rows, : order.shape[1]] = np.take_along_axis(lists.ids, order, axis=1)
            scores[rows, : order.shape[1]] = np.take_along_axis(found, order, axis=1)
        return ids[:, : graph.num_nodes], scores[:, : graph.num_nodes]

    def scores(
        self,
        graph: Adjacency,
        first_stage: FirstStage | None,
        anchors: np.ndarray,
        roles: np.ndarray,
        ids: np.ndarray,
    ) -> np.ndarray:
        if self._has_no_say(graph):
            return self.plain.scores(graph, first_stage, anchors, roles, ids)
        scores = np.empty(ids.shape, np.float32)
        asked = (
            self.plain,
            self.attributes.towers,
            graph,
            first_stage,
            graph.queries(anchors, roles),
        )
        for places in slices(ids.shape[1], _MOST_GIVEN):
            last = slice(places.start - places.stop, None)
            for rows, lists in JointLists.in_blocks(*asked, ids[:, places]):
                scores[rows, places] = self.attributes.scores(lists.part(slice(None), last))
        return scores

    def arrays(self) -> dict[str, np.ndarray]:
        return self.plain.arrays() | nested(attributes=self.attributes.arrays())

    def _has_no_say(self, graph: Adjacency) -> bool:
        """Whether the attributes did not help, and no entity has to rely on them."""
        profiles = self.attributes.towers.profiles
        if len(profiles) != graph.num_nodes:
            raise ValueError(
                f"The reranker has the attributes of {len(profiles):,} entities, but the graph has "
                f"{graph.num_nodes:,}. Call `fit_reranker` again."
            )
        if self.attributes.verdict.trust:
            return False
        return not unseen(graph, np.flatnonzero(profiles.is_described)).any()


def stage_from_arrays(arrays: Arrays) -> SecondStage:
    """The stage, of either kind, that gave these arrays."""
    stage = SecondStage.from_arrays(arrays)
    if not (own := within(arrays, "attributes")):
        return stage
    return AttributeStage.over(stage, AttributeModel.from_arrays(own, stage.rules.num_relations))


def _parts(stage: SecondStage) -> dict:
    return {field.name: getattr(stage, field.name) for field in fields(SecondStage)}
