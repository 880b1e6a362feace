"""Real compiler output: the small set in `tests/fixtures`, and the large corpus that may lie beside the checkout.

A test that needs the large corpus is reported as skipped where that is absent.
"""

import atexit
import lzma
import shutil
import tarfile
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import pytest

import compilers

FIXTURES = Path(__file__).resolve().parent / "fixtures"
MATMUL_LOWERING = FIXTURES / "matmul_lowering.log.xz"
SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPUS = SHARED / "corpus"

_ABSENT = "the corpus is not beside the checkout"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=_ABSENT)


@cache
def fixture_root():
    """A temporary tree with the content of the archives in `tests/fixtures`, laid out like the corpus."""
    root = Path(mkdtemp(prefix="irstep-fixtures-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    for path in FIXTURES.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(root, filter="data")
    return root


def fixture_files(pattern):
    """The committed files that match. There must be some, so that no test vanishes with them."""
    found = sorted(fixture_root().glob(pattern))
    assert found, f"no fixture matches {pattern}"
    return found


def require_corpus():
    """Skip the running test if the corpus is absent."""
    if not CORPUS.is_dir():
        pytest.skip(_ABSENT)


def corpus_files(pattern):
    """The corpus's files that match. Without the corpus, a test that calls this or is parametrized by it is skipped."""
    if compilers.running_test:
        require_corpus()
    return sorted(CORPUS.glob(pattern))


def corpus_text(path):
    if not Path(path).is_absolute():
        require_corpus()
    data = (CORPUS / path).read_bytes()
    return (lzma.decompress(data) if str(path).endswith(".xz") else data).decode()
