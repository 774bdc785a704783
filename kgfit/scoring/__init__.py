"""How a triplet is scored. Each formula is written once, for NumPy arrays and Keras tensors."""

from kgfit.scoring.similarities import Similarity, distance, dot, euclidean, manhattan, modulus
from kgfit.scoring.vectors import complex_product, conjugate, norm, root, unit

__all__ = [
    "Similarity",
    "complex_product",
    "conjugate",
    "distance",
    "dot",
    "euclidean",
    "manhattan",
    "modulus",
    "norm",
    "root",
    "unit",
]
