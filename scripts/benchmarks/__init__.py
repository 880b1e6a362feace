"""The timings behind docs/performance.md. Run them with scripts/bench."""
