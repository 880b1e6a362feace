"""MindSpore's `.ir` dumps, from 1.0 to 2.10."""

from irstep.formats.mindspore.format import MindSporeFormat

FORMAT = MindSporeFormat()
