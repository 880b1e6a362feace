"""What an op's text says: its tokens, types, attributes, aliases and locations."""
