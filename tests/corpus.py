"""The corpus of real compiler output, which lies beside the checkout. Tests that need it skip where it is absent."""

import lzma
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPUS = SHARED / "corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside the checkout")


def corpus_files(pattern):
    return sorted(CORPUS.glob(pattern))


def corpus_text(path):
    data = (CORPUS / path).read_bytes()
    return (lzma.decompress(data) if str(path).endswith(".xz") else data).decode()
