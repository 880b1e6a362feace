"""XLA's HLO text, and its dump directories."""

from irstep.formats.hlo.format import Hlo

FORMAT = Hlo()
