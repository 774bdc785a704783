"""R-GCN and DistMult as Keras layers, for use in any model."""

from kgfit.layers.conv import RGCNConv
from kgfit.layers.decoder import DistMultDecoder
from kgfit.layers.encoder import RGCNEncoder
from kgfit.layers.plan import MessagePlan

__all__ = ["DistMultDecoder", "MessagePlan", "RGCNConv", "RGCNEncoder"]
