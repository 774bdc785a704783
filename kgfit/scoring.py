"""Similarities between a query and a candidate, and the formulas that models share."""

from keras import ops

from kgfit.backend import Tensor


class Dot:
    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return ops.sum(query * candidate, axis=-1)


dot = Dot()


def distmult_query(head: Tensor, relation: Tensor) -> Tensor:
    """DistMult's query: with `dot`, the score is `sum(head * relation * tail)`."""
    return head * relation
