"""The part of a format that keeps a model's weights and the user's folders out of a saved trace."""

import re
from pathlib import Path, PureWindowsPath

_PACKAGES = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")


class Redactor:
    """Rewrites the texts of one trace as it is saved. The defaults keep everything.

    A binary file is redacted by `BinaryForm.store`.
    """

    def __init__(self, keeps_weights: bool) -> None:
        self.keeps_weights = keeps_weights

    def text(self, text: str) -> str:
        """The text of the first IR, as the trace stores it. This is called before `node_text`."""
        return text

    def node_text(self, text: str) -> str:
        """The `text` of an op, block or region, as the trace stores it."""
        return text

    def sentence(self, text: str) -> str:
        """A step's sentence, which may quote a changed attribute, as the trace stores it."""
        return text


def short_source_path(path: str) -> str:
    """A source file's path from its package or from the working directory; its name if it is in neither."""
    if not PureWindowsPath(path).root:
        return path
    if packages := _PACKAGES.match(path):
        return path[packages.end() :]
    here = Path.cwd()
    if Path(path).is_relative_to(here) and here not in Path("~").expanduser().parents:
        return Path(path).relative_to(here).as_posix()
    return PureWindowsPath(path).name
