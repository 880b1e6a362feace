"""Writes pictures of a trace: SVG, PNG, DOT, a directory of steps, or a page that steps."""

from irstep_viewer.picture.export.caption import Caption, caption_of
from irstep_viewer.picture.export.svg import render_svg
from irstep_viewer.picture.export.writing import SUFFIXES, export, svg_of

__all__ = ["SUFFIXES", "Caption", "caption_of", "export", "render_svg", "svg_of"]
