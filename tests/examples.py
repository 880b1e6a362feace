"""The bundled examples, and the command line, as tests use them."""

import json
import re
from pathlib import Path

from click.testing import CliRunner

import irstep_assets
from irstep_viewer.cli import main

EXAMPLES = Path(irstep_assets.__file__).parent / "examples"
MINDSPORE = EXAMPLES / "mindspore_updatestate.ir"
DOCS = Path(__file__).parents[1] / "docs"


def manual_blocks(page, language):
    """The page's code blocks in that language."""
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


def irstep_command(*arguments, status=0, input=None):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def irstep_json(*arguments, status=0):
    return json.loads(irstep_command(*arguments, "--json", status=status).stdout)
