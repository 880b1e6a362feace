"""Runs a real compiler with its dumps switched on. Each format's `Recorder` knows its compiler's switches."""

from irstep.record.recorder import Launch, Recorder, RecordOptions, recorded_compilers
from irstep.record.relay import Diversion, Section
from irstep.record.running import Recording, record

__all__ = ["Diversion", "Launch", "RecordOptions", "Recorder", "Recording", "Section", "record", "recorded_compilers"]
