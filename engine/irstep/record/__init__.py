"""Runs a real compiler with its dumps switched on."""

from irstep.record.running import Recording, record

__all__ = ["Recording", "record"]
