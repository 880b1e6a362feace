"""Comparing two runs: pairing their series and passes, and finding the first pass at which they differ."""

from irstep.two_runs.comparison import PassPair, RunComparison, Verdict
from irstep.two_runs.rewrites import RewriteCount
from irstep.two_runs.series import TwoRuns

__all__ = ["PassPair", "RewriteCount", "RunComparison", "TwoRuns", "Verdict"]
