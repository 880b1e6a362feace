"""MLIR's own reports of its rewrites: from the debug log of a build with assertions, or from rerunning a pass."""
