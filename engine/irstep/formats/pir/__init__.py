"""Paddle's PIR text, and the logs of its pass manager and executor."""

from irstep.formats.pir.format import Pir

FORMAT = Pir()
