import json
import tarfile

from compilers import TESTS
from irstep.inputs.recordings import MANIFEST


def test_the_window_says_what_a_recording_lacks(user, tmp_path):
    with tarfile.open(TESTS / "fixtures/torch/recording.tar.xz") as archive:
        archive.extractall(tmp_path / "run", filter="data")
    next(tmp_path.rglob(MANIFEST)).write_text(
        json.dumps({"notes": ["the fusions were not recorded", "nor were these"]})
    )
    user.open(tmp_path / "run")
    user.wait(user.notices)
    assert user.notices() == ["The recording is incomplete: the fusions were not recorded. Problems lists 1 more."]
