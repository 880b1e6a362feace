import pytest

from irstep.inputs import decoding
from irstep.inputs.decoding import decode

TEXT = "".join(f'%{number} = "demo.op"() {{name = "é😀\xa0"}} : i32\n' for number in range(40))


@pytest.fixture(params=[1, 7, 2**17], autouse=True)
def part_size(request, monkeypatch):
    monkeypatch.setattr(decoding, "_PART", request.param)
    monkeypatch.setattr(decoding, "_LEAST_APPENDED", 100)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_the_text_does_not_depend_on_where_its_parts_end(encoding, end):
    saved = TEXT.replace("\n", end).replace(" : ", "\xa0:\x1b[0;31m ")
    assert decode(saved.encode(encoding)) == TEXT


def test_a_lone_cr_in_the_last_line_and_a_cut_character_stay():
    assert decode(b"a\nb\rc\xff\xe2\x82") == "a\nb\rc\\FF\\E2\\82"
