"""One small change in a long function, whose other ops are paired by their places."""

import pytest

from irstep.compare import difference
from irstep.registry import identify, read

SIZE = 600


def module(lines, result):
    body = "".join(f"  {line} : i32\n" for line in lines)
    return read(identify(f"func.func @f(%v0: i32) -> i32 {{\n{body}  return {result} : i32\n}}\n"))


def chain():
    return [f"%v{n} = arith.{'muli' if n % 7 else 'addi'} %v{n - 1}, %v0" for n in range(1, SIZE + 1)]


def renamed_partners(found):
    return [old.label for old, new in found.partners.items() if old.label != new.label]


@pytest.mark.parametrize("place", [7, 301, SIZE - 5])
def test_the_bypassed_op_is_the_one_that_is_removed(place):
    after = [line.replace(f"%v{place},", f"%v{place - 1},") for line in chain() if not line.startswith(f"%v{place} ")]
    found = difference(module(chain(), f"%v{SIZE}"), module(after, f"%v{SIZE}"))
    assert ([op.label for op in found.removed], found.added, renamed_partners(found)) == ([f"%v{place}"], [], [])
    assert [new.label for _, new in found.changed] == [f"%v{place + 1}"]


def test_a_use_of_another_op_far_from_the_change_is_found_too():
    after = chain()
    after[100] = "%v101 = arith.subi %v100, %v0"
    after[550] = "%v551 = arith.muli %v550, %v20"
    found = difference(module(chain(), f"%v{SIZE}"), module(after, f"%v{SIZE}"))
    assert {"%v102", "%v551"} <= {new.label for _, new in found.changed}


def test_two_equal_ops_that_swap_their_users_are_no_change():
    twins = ["%a = arith.addi %v0, %v0", "%b = arith.addi %v0, %v0"]
    before, after = (module([*chain(), *twins, f"%c = arith.subi {uses}"], "%c") for uses in ("%a, %b", "%b, %a"))
    assert difference(before, after).same
