"""Comparing two runs: pairing their series and passes, and finding the first pass at which they differ."""

from irstep.two_runs.comparison import PassPair, PassVerdict, RunComparison
from irstep.two_runs.rewrites import RewriteCount
from irstep.two_runs.series import TwoRuns

__all__ = ["PassPair", "PassVerdict", "RewriteCount", "RunComparison", "TwoRuns"]
