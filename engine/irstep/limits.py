"""Sizes past which irstep refuses its input."""

MAX_TEXT_BYTES = 2**30
"""One IR file or log, after decompression."""

MAX_NESTING = 2_000
"""Regions inside regions."""

MAX_STEPS = 2_000_000
"""Steps of one trace."""
