import os
import stat
import subprocess
import sys

import pytest
from xopen import xopen

from irstep.errors import IrstepError
from irstep.output import write_atomically, write_directory

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


def in_another_process(code, *arguments, **options):
    start = "import os, resource, sys\nfrom irstep.output import write_atomically\n"
    return subprocess.run([sys.executable, "-c", start + code, *arguments], stderr=subprocess.PIPE, **options)


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out.ir").write_text("earlier")
    return tmp_path / "out.ir"


def test_text_is_utf8_with_its_own_line_ends(earlier):
    write_atomically(earlier, "✓\n")
    assert earlier.read_bytes() == b"\xe2\x9c\x93\n"
    assert list(earlier.parent.iterdir()) == [earlier]


@posix_only
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(earlier):
    code = "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); write_atomically(sys.argv[1], 'x' * 999)"
    assert b"out.ir:1: cannot write this: file too large" in in_another_process(code, earlier).stderr
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


@posix_only
def test_a_kill_leaves_the_earlier_file(earlier):
    code = "os.fsync = lambda _: os.kill(os.getpid(), 9); write_atomically(sys.argv[1], 'x' * 99999)"
    assert in_another_process(code, earlier).returncode == -9
    assert earlier.read_text() == "earlier"


@posix_only
def test_permissions_are_ordinary_or_kept(earlier):
    write_atomically(earlier.with_name("new"), "x")
    assert earlier.with_name("new").stat().st_mode == earlier.stat().st_mode
    earlier.chmod(0o600)
    write_atomically(earlier, "x")
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o600


@posix_only
def test_a_link_is_written_through(earlier):
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    write_atomically(link, "x")
    assert link.is_symlink()
    assert earlier.read_text() == "x"


@posix_only
@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to(earlier, name):
    with earlier.open("ab") as stream:
        in_another_process("write_atomically(sys.argv[1], ' later')", name, stdout=stream)
    assert earlier.read_text() == "earlier later"


@posix_only
def test_an_input_is_safe_under_any_name(earlier):
    earlier.with_name("soft").symlink_to(earlier)
    earlier.with_name("hard").hardlink_to(earlier)
    for out, given in [("out.ir", earlier), ("soft", earlier), ("hard", earlier), ("out.ir", earlier.parent)]:
        with pytest.raises(IrstepError, match="never changes"):
            write_atomically(earlier.with_name(out), "x", inputs=[None, "-", given])
    assert earlier.read_text() == "earlier"


def test_impossible_targets(earlier):
    for target in (earlier.parent, earlier.parent / "no" / "folder.ir", earlier / "below.ir"):
        with pytest.raises(IrstepError, match="cannot write this"):
            write_atomically(target, "x")


def test_a_directory_appears_whole_or_not_at_all(tmp_path):
    def failing():
        yield "a", "1"
        raise IrstepError("cancelled")

    with pytest.raises(IrstepError, match="cancelled"):
        write_directory(tmp_path / "new" / "steps", failing())
    assert not list(tmp_path.iterdir())
    write_directory(tmp_path / "new" / "steps", [("a", "1"), ("b", "2")])
    assert {file.name: file.read_text() for file in tmp_path.glob("*/*/*")} == {"a": "1", "b": "2"}


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".bz2", ".zst"])
def test_a_name_that_says_compressed_is(tmp_path, suffix):
    path = tmp_path / f"out.ir{suffix}"
    write_atomically(path, "text " * 1000)
    assert path.stat().st_size < 200
    with xopen(path) as stream:
        assert stream.read() == "text " * 1000
