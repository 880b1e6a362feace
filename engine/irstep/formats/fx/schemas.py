"""What PyTorch's operator schemas say."""


def parameters_of(operator: str) -> tuple[str, ...]:
    """The names of the operator's positional parameters, if they are known."""
    return ()
