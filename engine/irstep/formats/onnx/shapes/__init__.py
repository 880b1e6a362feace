"""Infers the types that a model does not declare. They are only shown and used for costs, and never written."""
