"""Processes that can be ended. Passes, checks and users' rules run there, never in the window's own process."""
