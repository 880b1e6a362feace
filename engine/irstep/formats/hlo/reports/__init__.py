"""XLA's own reports of its rewrites: its log is parsed, and each rewrite is replayed on the module."""
