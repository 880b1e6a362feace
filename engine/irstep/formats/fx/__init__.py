"""PyTorch's FX graphs: as Python code, as node listings, in `.pt2` files and in the logs of `torch.compile`."""

from irstep.formats.fx.format import Fx

FORMAT = Fx()
