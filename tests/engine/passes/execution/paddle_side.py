"""Runs in Paddle's Python: builds random programs, edits them as irstep's passes did, and executes them."""

import random

import numpy
import paddle
from paddle import _C_ops as ops

from execution import serve

paddle.enable_static()
paddle.set_flags({"FLAGS_new_executor_serial_run": True, "FLAGS_new_executor_sequential_run": True})
# Paddle's own in-place pass does not know that einsum can return its operand, and miscompiles some of these programs.
paddle.set_flags({"FLAGS_pir_apply_inplace_pass": False})
FEED = {"x": numpy.array([[1, -2], [3, 4]], "float32"), "y": numpy.array([[-0.5, 6], [7, 0.25]], "float32")}


def reads(chance, a, b):
    return chance.choice([lambda: ops.sin(a), lambda: ops.abs(a), lambda: ops.add(a, b), lambda: ops.subtract(a, b)])


def alias(chance, a, b, flag):
    """A tensor that shares the storage of `a` or `b`, or may."""
    return chance.choice(
        [
            lambda: ops.einsum([a], "ij->ij")[0],
            lambda: ops.reshape(a, [2, 2]),
            lambda: ops.reshape_(a, [2, 2]),
            lambda: paddle.static.nn.cond(flag, lambda: a, lambda: b),
        ]
    )()


def write(chance, a, b, scale):
    """Overwrites `a`, and returns the in-place result."""
    return chance.choice(
        [
            lambda: ops.cos_(a),
            lambda: ops.add_(a, b),
            lambda: ops.where_(ops.less_than(a, b), a, ops.sin(b)),
            lambda: ops.assign_out_(ops.cos(b), a),
            lambda: ops.check_finite_and_unscale_([a], scale)[0][0],
        ]
    )()


def build(seed):
    chance, program = random.Random(seed), paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        x, y = (paddle.static.data(name, [2, 2], "float32") for name in FEED)
        flag, scale = ops.all(ops.equal(x, x), [], False), paddle.full([1], 4.0)
        values, repeatable = [ops.sin(x), ops.abs(y)], []
        for _ in range(16):
            kind = chance.choice(["read"] * 4 + ["repeat"] * 4 + ["alias", "write", "write"])
            a, b = chance.sample(values[-4:], 2)
            if kind == "alias":
                values.append(alias(chance, a, b, flag))
            elif kind == "write":
                values.append(write(chance, a, b, scale))
            elif kind == "repeat" and repeatable:
                values.append(chance.choice(repeatable[-3:])())
            else:
                repeatable.append(reads(chance, a, b))
                values.append(repeatable[-1]())
        total = ops.cos(values[-1])
        for value in values[:-1]:
            if chance.random() < 0.7:
                total = ops.add(ops.add(total, total), value)
        ops.fetch(total, "total", 0)
    return program


def walk(block):
    for op in block.ops:
        yield op
        for inner in op.blocks():
            yield from walk(inner)


def texts(seeds):
    return [str(build(seed)) for seed in seeds]


def run(seed, kept):
    """`kept` lists the ops that remain, in their new order, by their first numbers and with their new operands."""
    program = build(seed)
    original = list(walk(program.global_block()))
    for number, operands in kept:
        op = original[number]
        for place, source in enumerate(operands):
            if source is not None:
                op.operand(place).set_source(original[source[0]].result(source[1]))
        block = op.get_parent_block()
        block.move_op_to_block_end(op)
    for number in sorted(set(range(len(original))) - {number for number, _ in kept}, reverse=True):
        original[number].erase()
    executor = paddle.static.Executor(paddle.CPUPlace())
    (total,) = executor.run(program, feed=FEED, fetch_list=["total"], scope=paddle.static.Scope())
    return total.tobytes().hex()


serve(texts, run)
