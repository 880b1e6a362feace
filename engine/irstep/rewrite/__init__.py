"""Declaring rules and passes, running them, and asking why they do not fire."""

from irstep.pass_options import Options
from irstep.rewrite.drivers import one_walk, worklist
from irstep.rewrite.guards import Guard, distinct, only_used_by
from irstep.rewrite.match import Match, Miss
from irstep.rewrite.passes import Pass, Pipeline, run_passes
from irstep.rewrite.rule import Rule, rule
from irstep.rewrite.stepper import Stepper
from irstep.rewrite.why import Verdict, nearest_misses, why

__all__ = [
    "Guard",
    "Match",
    "Miss",
    "Options",
    "Pass",
    "Pipeline",
    "Rule",
    "Stepper",
    "Verdict",
    "distinct",
    "nearest_misses",
    "one_walk",
    "only_used_by",
    "rule",
    "run_passes",
    "why",
    "worklist",
]
