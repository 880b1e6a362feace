"""The parts of a dump's text, which the reader and the printer share."""
