"""Sizes past which irstep refuses its input."""

MAX_TEXT_BYTES = 2**30
"""One IR file or log, after decompression."""

MAX_FILES = 200_000
"""Files of one directory or archive."""

MAX_ARCHIVE_BYTES = 2**33
"""All files of one archive, unpacked. A directory has no such limit."""

MAX_NESTING = 2_000
"""Regions inside regions."""

MAX_STEPS = 2_000_000
"""Steps of one trace."""

MAX_RANK = 64
"""Dimensions of a tensor whose elements irstep counts."""
