"""One folder for each compiler, with all that irstep knows about it."""
