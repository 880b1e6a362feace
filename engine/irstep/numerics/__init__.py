"""Runs the IRs of a trace on a real runtime, and finds the first step after which the results differ."""
