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
    "biggraph": Contender("PyTorch-BigGraph", "biggraph"),
    "k3-torch": Contender("K3-Node on torch", "k3_node", "torch"),
    "k3-tensorflow": Contender("K3-Node on TensorFlow", "k3_node", "tensorflow"),
}

_REALS_A_CHANNEL = {"ComplEx": 2, "RotatE": 2, "SimplE": 2, "QuatE": 4}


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
        return self.channels * _REALS_A_CHANNEL.get(self.family, 1)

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


def _eight(size: int, of_matrices: int) -> tuple[Case, ...]:
    """Each at `from_graph`'s width."""
    others = "SimplE", "QuatE", "MuRE", "PairRE", "TransH", "ConvE"
    matrices = _cases("fb15k-237", ("RESCAL", "TuckER"), 100, of_matrices)
    return matrices + _cases("fb15k-237", others, 100, size)


# The batches of their default recipes.
_EIGHT = _eight(1024, of_matrices=3792)
_FOUR = _cases("fb15k-237", ("TransE", "RotatE", "DistMult", "ComplEx"), 200, 1024)
_PEERS = ("geometric", "torchkge", "pykeen", "ampligraph")
_KERAS = ("kgfit", "kgfit-torch", "kgfit-tensorflow", "k3-torch", "k3-tensorflow")
_TARGETS = Case("fb15k-237", "ComplEx", 100, 0, 0.33), Case("wn18rr", "ComplEx", 100, 0, 0.45)

#: The sections of docs/benchmarks.md, which one run measures.
PAGE = {
    "shared": Section(
        "shared",
        ("kgfit", "biggraph"),
        (
            Case("fb15k-237", "ComplEx", 100, 1024),
            Case("fb15k-237", "TransE-L2", 200, 1024),
            Case("fb15k-237", "DistMult", 400, 512),
            Case("million", "ComplEx", 64, 2048),
        ),
    ),
    "ranking": Section(
        "ranking",
        ("kgfit", "biggraph", *_PEERS),
        (
            Case("fb15k-237", "ComplEx", 100, 8192),
            Case("fb15k-237", "TransE-L2", 200, 8192),
            Case("fb15k-237", "TransE", 200, 2048),
            Case("million", "ComplEx", 32, 256),
        ),
    ),
    "models_classic": Section("matched_classic", ("kgfit", "pykeen"), _EIGHT),
    "models_shared": Section("matched_shared", ("kgfit", "pykeen"), _EIGHT),
    "models_ranking": Section("ranking", ("kgfit", "pykeen"), _eight(8192, 8192)),
    "classic": Section("classic", ("kgfit", "kgfit-torch", *_PEERS), _FOUR),
    "target": Section("learn", ("kgfit",), _TARGETS),
}

SECTIONS = PAGE | {
    "backends": Section("classic", (*_KERAS, "geometric"), _FOUR),
    # AmpliGraph's published setting for timing: ten batches an epoch.
    "published": Section(
        "published", ("kgfit", "ampligraph"), _cases("fb15k-237", ("TransE", "ComplEx"), 100, 27212)
    ),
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
    "race": Section("learn", ("kgfit", "pykeen", "ampligraph", "geometric"), _TARGETS),
    "rgcn": Section("rgcn", ("kgfit", "k3-torch", "geometric"), (Case("wn18rr", "RGCN", 500, 0),)),
    "reading": Section(
        "reading", ("kgfit", "pykeen"), (Case("file", "", 0, 10**6), Case("file", "", 0, 10**7))
    ),
    "startup": Section(
        "answer", ("kgfit", "geometric", "pykeen"), (Case("fb15k-237", "ComplEx", 100, 1),)
    ),
}
