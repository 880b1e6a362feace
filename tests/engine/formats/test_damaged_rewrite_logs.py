"""A damaged log of rewrites may name fewer steps, but never names one wrongly, and each pass ends on its dump."""

import os
import random
import re
import shutil

import pytest

import irstep
from corpus import fixture_root
from irstep.formats.mindspore.text.syntax import debug_name
from irstep.formats.pir.reports.replay import id_of

SEEDS = range(int(os.environ.get("IRSTEP_FUZZ_SEEDS", "1")))
# For each compiler: its recording, the log's name in it, and the lines that are the log's and not a dump's.
LOGS = {
    "xla": ("hlo/reports/shared_producer", "xla.log", r".*(?:_computation|_fusion|_simplifier|_cse|_folding)\.cc:"),
    "xla loop": ("hlo/reports/loop", "xla.log", r".*(?:_computation|_fusion|_simplifier|_cse|_folding)\.cc:"),
    "mindspore": ("mindspore/recorded/net", "optimizer.log", r"."),
    "paddle": ("paddle/recorded/manager.log", "", r"I\d{4} "),
    "paddle predictor": ("paddle/recorded/predictor.log", "", r"I\d{4} "),
    "mlir": ("triton/add.log", "", r"\[.*(?:\*\* |\} -> |operation :|\* Pat|Trying to)"),
}
NOISE = "epoch 3: loss 0.25\n", "W0102 10:00:00.000000  77 cache.cc:9] slow disk\n", "\n", "50%|#####     | 5/10\n"


def truncate(lines, logged, chance):
    last = chance.choice(logged)
    lines[last] = lines[last][: chance.randrange(len(lines[last]))] + "\n"
    for number in logged:
        lines[number] *= number <= last


def delete_lines(lines, logged, chance):
    for number in chance.sample(logged, max(3, len(logged) // chance.choice([10, 100]))):
        lines[number] = ""


def add_noise(lines, logged, chance):
    for number in chance.sample(logged, len(logged) // 10):
        lines[number] = chance.choice(NOISE) + lines[number]


def end_in_crlf(lines, logged, chance):
    lines[:] = [line.replace("\n", "\r\n") for line in lines]


def add_colours(lines, logged, chance):
    for number in chance.sample(logged, len(logged) // 2):
        lines[number] = f"\x1b[0;3{chance.randrange(8)}m{lines[number][:-1]}\x1b[m\n"


def identity(op):
    """Only XLA's ops keep their names from one IR to the next."""
    format = op.module.format
    if format.name == "pir":
        return op.name, id_of(op)
    if format.name == "mindspore":
        return op.name, debug_name(op.text).partition("$")[0]
    return op.name, (*format.location(op)[:1],) if format.name == "mlir" else op.label


def summary(path):
    """Each recorded step as its pass, rules and root; and the IR at the end of each pass."""
    cursor, named, ends = irstep.load(path), [], []
    for record in cursor.trace.passes:
        for number in record.steps:
            if (step := cursor.trace.step(number)).origin == "recorded":
                cursor.seek(number - 1)
                ids = next(iter(step.matched.values()), [])[:1]
                roots = [cursor.module.op(id) for id in ids if id < len(cursor.module.nodes)]
                named.append((record.name, step.rule, *(identity(op) for op in roots)))
        cursor.seek_offset(record.end_offset)
        if record.steps:
            ends.append(cursor.module.text())
    return named, ends


@pytest.fixture(scope="module", params=LOGS)
def recording(request):
    path, log, pattern = LOGS[request.param]
    return fixture_root() / path, log, re.compile(pattern), summary(fixture_root() / path)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("damage", [truncate, delete_lines, add_noise, end_in_crlf, add_colours])
def test_a_damaged_log_gives_no_other_names_or_dumps(recording, tmp_path, damage, seed):
    original, name, pattern, (true_names, true_ends) = recording
    path = (shutil.copytree if name else shutil.copy)(original, tmp_path / original.name)
    lines = (path / name).read_text().splitlines(keepends=True)
    damage(lines, [number for number, line in enumerate(lines) if pattern.match(line)], random.Random(seed))
    (path / name).write_bytes("".join(lines).encode())
    names, ends = summary(path)
    assert true_names and ends == true_ends
    if damage not in (truncate, delete_lines):
        assert names == true_names
    elif name == "xla.log":  # its rules only say what a step did, which depends on the steps before
        logged = re.findall(
            r"(?:Removing instruction \w+ |Fusing %)(\S+)|old user: %(\S+)", (original / name).read_text()
        )
        reported = {f"%{label}" for labels in logged for label in labels} | {root[1] for *_, root in true_names}
        for _, rule, (opcode, label) in set(names) - set(true_names):
            assert label.partition(".copy")[0] in reported
            assert rule in ("fuse", "fold", "hoist", f"remove unused {opcode}") or re.match(
                rf"{opcode}(\(.*\))? → ", rule
            )
    else:
        assert not [step for step in set(names) - set(true_names) if not step[1].startswith("pattern for ")]
