"""The parts of a graph's text, which the reader and the printer share."""
