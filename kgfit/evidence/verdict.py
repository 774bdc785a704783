"""Whether the second stage helps."""

from dataclasses import dataclass

import numpy as np

from kgfit.evidence.arrays import Arrays, stored


@dataclass(frozen=True)
class Verdict:
    """The filtered MRR of validation facts that the network had not been fitted on.

    Only training and validation facts are filtered out, and only the shortlist is ranked, so the
    figures are for comparing with each other. Without an embedding, the first stage is popularity
    in the role. Without validation facts, both figures are `None`.

    >>> print(Verdict(first_stage_mrr=0.46, reranked_mrr=0.54, num_facts=3034))
    Reranking raises the MRR by 0.080 on 3,034 validation facts.
    """

    first_stage_mrr: float | None = None
    reranked_mrr: float | None = None
    num_facts: int = 0
    has_embedding: bool = True

    @property
    def helps(self) -> bool:
        if self.first_stage_mrr is None or self.reranked_mrr is None:
            return True
        return self.reranked_mrr > self.first_stage_mrr

    @property
    def stands_aside(self) -> bool:
        """Whether answers keep the embedding's order."""
        return self.has_embedding and not self.helps

    def __str__(self) -> str:
        if not self.num_facts:
            return "Reranking was fitted without validation facts, so its gain is not measured."
        facts = f"on {self.num_facts:,} validation fact{'s' * (self.num_facts > 1)}"
        before, after = self.first_stage_mrr or 0, self.reranked_mrr or 0
        if not self.has_embedding:
            return f"The evidence gives an MRR of {after:.3f} {facts}, and popularity {before:.3f}."
        if self.helps:
            return f"Reranking raises the MRR by {after - before:.3f} {facts}."
        return f"The reranker stands aside: it does not raise the MRR {facts}."

    def arrays(self) -> dict[str, np.ndarray]:
        figures = [self.first_stage_mrr or 0, self.reranked_mrr or 0, self.num_facts]
        return {"figures": np.array([*figures, self.has_embedding], np.float64)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Verdict:
        before, after, num_facts, has_embedding = stored(
            arrays, "figures", np.float64, (4,)
        ).tolist()
        if num_facts < 1:
            return cls(has_embedding=bool(has_embedding))
        return cls(before, after, int(num_facts), bool(has_embedding))
