"""What a user asks of a check of the numbers. This file imports no NumPy, since every job may hold these options."""

from msgspec import Struct

from irstep.textutil import shortened

_LONGEST_CAUSE = 300


class NumbersOptions(Struct, frozen=True, kw_only=True):
    """The options of `check --numbers`."""

    inputs: str | None = None
    """An .npz file with the arguments, in order or by name. Without it, seeded ones are made up."""
    recorded_inputs: tuple[str, ...] = ()
    """Files with arguments that the program really had. Without `inputs`, the first that fits is used."""
    python: str | None = None
    """A Python that has the runtime; by default irstep's own."""
    rtol: float | None = None
    atol: float | None = None
    """If either is given, they replace the tolerance that irstep derives from the types."""
    timeout: float = 120.0
    """The seconds that one IR may take to compile and run."""
    every_step: bool = False
    """Run every IR of a long trace, and not only those that bisection needs."""
    save_inputs: str | None = None
    """Where to write the arguments on which the results differ."""


class NotRunnableError(Exception):
    """One IR cannot be run. The message is the cause, in words that follow "not checked:"."""

    def __init__(self, cause: str, may_depend_on_arguments: bool = False) -> None:
        super().__init__(cause)
        self.may_depend_on_arguments = may_depend_on_arguments
        """Whether the IR compiled, and failed only when it ran."""

    @classmethod
    def timed_out(cls, seconds: float) -> "NotRunnableError":
        return cls(f"it took more than {seconds:g} s; --timeout allows more")

    @classmethod
    def from_output(cls, cause: str) -> "NotRunnableError":
        """The error for a cause that quotes a runtime's output, which may be long and have many lines."""
        return cls(shortened(" ".join(cause.split()), _LONGEST_CAUSE))
