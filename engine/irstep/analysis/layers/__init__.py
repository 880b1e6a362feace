"""The layers of a model, with their estimated costs."""

from irstep.analysis.layers.costs import Estimate, OpCosts, with_unit
from irstep.analysis.layers.layer import Layer
from irstep.analysis.layers.tree import layers_of

__all__ = ["Estimate", "Layer", "OpCosts", "layers_of", "with_unit"]
