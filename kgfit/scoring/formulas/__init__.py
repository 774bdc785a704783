"""The built-in formulas. A model inherits its own, and a `Predictor` runs it without Keras.

Each annotated attribute of a formula is an argument of its model. Its `shared_weights` name
whatever it reads beside the rows of entities and relations.
"""

from kgfit.scoring.formulas.bilinear import ComplEx, DistMult, QuatE, SimplE
from kgfit.scoring.formulas.convolutional import ConvE
from kgfit.scoring.formulas.distance import MuRE, PairRE, RotatE, TransE, TransH
from kgfit.scoring.formulas.matrices import RESCAL, TuckER

_BILINEAR = DistMult, ComplEx, SimplE, QuatE, RESCAL, TuckER
_DISTANCES = TransE, RotatE, TransH, PairRE, MuRE

#: By the name under which a file records its model.
FORMULAS: dict[str, type] = {
    **{f"kgfit>{formula.__name__}": formula for formula in (*_BILINEAR, *_DISTANCES, ConvE)},
    "kgfit>RGCN": DistMult,
}
