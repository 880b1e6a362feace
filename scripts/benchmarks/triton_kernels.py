"""Compiles one of a few Triton kernels for a GPU, without running it. The argument is the kernel's name."""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(source, target, size, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets, inside = tl.program_id(0) * size + columns, columns < size
    row = tl.load(source + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + offsets, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def norm(source, target, size, BLOCK: tl.constexpr):
    start, squares = tl.program_id(0) * size, tl.zeros([BLOCK], tl.float32)
    for first in range(0, size, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        part = tl.load(source + start + columns, mask=columns < size, other=0.0)
        squares += part * part
    tl.store(target + tl.program_id(0), tl.sqrt(tl.sum(squares, axis=0)))


@triton.jit
def transpose(source, target, size, BLOCK: tl.constexpr):
    rows, columns = tl.arange(0, BLOCK // 8)[:, None], tl.arange(0, BLOCK // 8)[None, :]
    tile = tl.load(source + rows * size + columns)
    if size > BLOCK:
        tile = tl.where(tile > 0, tile, 0.0)
    tl.store(target + rows * size + columns, tl.trans(tile))


@triton.jit
def attention(source, target, size, BLOCK: tl.constexpr):
    rows = tl.arange(0, BLOCK // 8)
    tile = rows[:, None] * size + rows[None, :]
    queries = tl.load(source + tile).to(tl.float16)
    total, result = tl.zeros([BLOCK // 8], tl.float32), tl.zeros([BLOCK // 8, BLOCK // 8], tl.float32)
    for first in range(0, size, BLOCK // 8):
        keys = tl.load(source + first * size + tile).to(tl.float16)
        scores = tl.exp(tl.dot(queries, tl.trans(keys)))
        total += tl.sum(scores, 1)
        result = tl.dot(scores.to(tl.float16), keys, result)
    tl.store(target + tile, result / total[:, None])


signature = {"source": "*fp32", "target": "*fp32", "size": "i32", "BLOCK": "constexpr"}
triton.compile(ASTSource(globals()[sys.argv[1]], signature, {"BLOCK": 128}), target=GPUTarget("cuda", 80, 32))
