"""irstep's own fusion, for every format whose ops have values."""

from irstep.passes.fusion.driver import fuse_pass
from irstep.passes.fusion.obstacles import Obstacles, Reason, why_not_fused
from irstep.passes.fusion.policy import Policy, default_policy

PASSES = [fuse_pass("fuse")]

__all__ = ["PASSES", "Obstacles", "Policy", "Reason", "default_policy", "fuse_pass", "why_not_fused"]
