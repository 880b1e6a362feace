"""MLIR and StableHLO."""

from irstep.formats.mlir.format import Mlir

FORMAT = Mlir()
