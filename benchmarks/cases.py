"""What is measured: the contenders, and each section's cases."""

from typing import NamedTuple


class Contender(NamedTuple):
    label: str
    #: Its module in `benchmarks.contenders`.
    module: str
    #: Its Keras backend, if it has one.
    backend: str = ""

    @property
    def is_peer(self) -> bool:
        return self.module != "kgfit"


CONTENDERS = {
    "kgfit": Contender("kgfit", "kgfit", "jax"),
    "kgfit-torch": Contender("kgfit on torch", "kgfit", "torch"),
    "kgfit-tensorflow": Contender("kgfit on TensorFlow", "kgfit", "tensorflow"),
    "geometric": Contender("PyTorch Geometric", "geometric"),
    "torchkge": Contender("TorchKGE", "torchkge"),
    "pykeen": Contender("PyKEEN", "pykeen"),
    "ampligraph": Contender("AmpliGraph", "ampligraph"),
    "k3-torch": Contender("K3-Node on torch", "k3_node", "torch"),
    "k3-tensorflow": Contender("K3-Node on TensorFlow", "k3_node", "tensorflow"),
}


class Case(NamedTuple):
    #: A dataset's name, or "million" for the generated graph.
    data: str
    #: A model's class. TransE is Manhattan and RotatE Euclidean, unless a suffix gives the norm.
    model: str
    channels: int
    #: Facts a step, a call or a file; 0 where the contender chooses.
    size: int
    #: The filtered test MRR to reach.
    mrr: float = 0.0

    @property
    def family(self) -> str:
        return self.model.partition("-")[0]

    @property
    def reals(self) -> int:
        return self.channels * (2 if self.family in ("ComplEx", "RotatE") else 1)

    @property
    def is_product(self) -> bool:
        """Whether scoring all candidates is a matrix product."""
        return self.model not in ("TransE", "RotatE-L1")


class Section(NamedTuple):
    #: The function that measures it, in each contender's module.
    task: str
    contenders: tuple[str, ...]
    #: Small graphs first: memory that a library keeps counts towards the later cases' peaks.
    cases: tuple[Case, ...]


def _cases(data: str, models: tuple[str, ...], channels: int, size: int) -> tuple[Case, ...]:
    return tuple(Case(data, model, channels, size) for model in models)


def shared_negatives(num_nodes: int) -> int:
    """512, or all the other entities where there are fewer."""
    return min(512, num_nodes - 1)


_FOUR = ("TransE", "RotatE", "DistMult", "ComplEx")
_FIELD = ("kgfit", "geometric", "torchkge", "pykeen", "ampligraph", "k3-torch")
_KERAS = ("kgfit", "kgfit-torch", "kgfit-tensorflow", "k3-torch", "k3-tensorflow")

SECTIONS = {
    "classic": Section(
        "classic",
        _FIELD,
        _cases("umls", ("TransE", "ComplEx"), 50, 256)
        + _cases("fb15k-237", _FOUR, 200, 1024)
        + _cases("million", ("RotatE", "DistMult"), 64, 4096),
    ),
    "shared": Section(
        "shared",
        ("kgfit",),
        (
            Case("umls", "ComplEx", 100, 256),
            Case("fb15k-237", "ComplEx", 100, 1024),
            Case("fb15k-237", "RotatE", 100, 1024),
            Case("fb15k-237", "TransE-L2", 200, 1024),
            Case("fb15k-237", "DistMult", 400, 512),
            Case("million", "ComplEx", 64, 2048),
        ),
    ),
    "ranking": Section(
        "ranking",
        _FIELD,
        (
            Case("umls", "ComplEx", 100, 661),
            Case("fb15k-237", "ComplEx", 100, 8192),
            Case("fb15k-237", "DistMult", 400, 4096),
            Case("fb15k-237", "RotatE", 100, 8192),
            Case("fb15k-237", "TransE", 200, 2048),
            Case("fb15k-237", "RotatE-L1", 100, 2048),
            Case("wn18rr", "ComplEx", 100, 3134),
            Case("million", "ComplEx", 32, 256),
        ),
    ),
    "backends": Section("classic", (*_KERAS, "geometric"), _cases("fb15k-237", _FOUR, 200, 1024)),
    "topk": Section(
        "topk",
        ("kgfit", "geometric", "pykeen"),
        (
            Case("umls", "ComplEx", 100, 1),
            Case("fb15k-237", "ComplEx", 100, 1),
            Case("fb15k-237", "ComplEx", 100, 1024),
            Case("million", "ComplEx", 32, 1),
            Case("million", "ComplEx", 32, 128),
        ),
    ),
    "target": Section(
        "learn",
        ("kgfit", "pykeen", "ampligraph", "geometric"),
        (Case("fb15k-237", "ComplEx", 100, 0, 0.33), Case("wn18rr", "ComplEx", 100, 0, 0.45)),
    ),
    "rgcn": Section("rgcn", ("kgfit", "k3-torch", "geometric"), (Case("wn18rr", "RGCN", 500, 0),)),
    "reading": Section(
        "reading", ("kgfit", "pykeen"), (Case("file", "", 0, 10**6), Case("file", "", 0, 10**7))
    ),
    "startup": Section(
        "answer", ("kgfit", "geometric", "pykeen"), (Case("fb15k-237", "ComplEx", 100, 1),)
    ),
}
