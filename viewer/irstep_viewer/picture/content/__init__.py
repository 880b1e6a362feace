"""Decides what a picture shows: which ops, what they say, and what joins them. Nothing here has a place yet."""
