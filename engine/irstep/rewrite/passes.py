"""Passes, and running them as a stream of events."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from irstep.errors import InputError
from irstep.ir import Format, Module
from irstep.ir.edits import Insert, Remove
from irstep.pass_options import Options
from irstep.rewrite.drivers import Driver, worklist
from irstep.rewrite.rule import Rule
from irstep.rewrite.stepper import RuleError, Stepper
from irstep.trace import Event, PassEnd, PassStart

_MOST_ROUNDS = 1_000


@dataclass(frozen=True, eq=False)
class Pass:
    """Rules, and the driver that offers them ops."""

    name: str
    rules: Sequence[Rule]
    _: KW_ONLY
    summary: str = ""
    driver: Driver = worklist
    formats: Sequence[str] = ()
    """The formats that it is for; empty for all."""
    aliases: Sequence[str] = ()
    note: str = ""
    """Shown with each of its steps."""
    why_unsupported: Callable[[Format], str | None] | None = None
    """Says what a format lacks that the pass needs, or returns None. It lets a pass do without a list of `formats`."""
    can_be_confirmed: bool = True
    """False if no compiler has such a pass, so that it is never compared with a dumped pass of the same name."""

    def supports(self, format: Format) -> bool:
        is_listed = not self.formats or format.name in self.formats
        return is_listed and not (self.why_unsupported and self.why_unsupported(format))


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Passes that run in turn, round after round, until a round changes nothing."""

    name: str
    passes: Sequence[Pass]
    _: KW_ONLY
    summary: str = ""
    formats: Sequence[str] = ()
    aliases: Sequence[str] = ()

    @property
    def rules(self) -> list[Rule]:
        return [rule for inner in self.passes for rule in inner.rules]

    def supports(self, format: Format) -> bool:
        is_listed = not self.formats or format.name in self.formats
        return is_listed and all(inner.supports(format) for inner in self.passes)


def require_format(module: Module, passes: Sequence[Pass | Pipeline]) -> None:
    for entry in passes:
        if entry.formats and module.format.name not in entry.formats:
            cause = f"the pass {entry.name} is for {', '.join(entry.formats)}, and this is {module.format.title}"
            raise InputError(module.file, 1, cause)
        if isinstance(entry, Pipeline):
            require_format(module, entry.passes)
        elif entry.why_unsupported and (lack := entry.why_unsupported(module.format)):
            raise InputError(module.file, 1, f"the pass {entry.name} does not run on {module.format.title}: {lack}")


def run_passes(module: Module, passes: Sequence[Pass | Pipeline], options: Options | None = None) -> Iterator[Event]:
    """Run the passes on the module, and yield each event just after it happens. A step that fails ends the run."""
    require_format(module, passes)
    run = _PassRunner(Stepper(module, options or Options()))
    for entry in passes:
        if isinstance(entry, Pipeline):
            yield from run.pipeline(entry)
        else:
            yield from run.single(entry, ())


class _PassRunner:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._failed = False
        self._ops: int | None = None

    def pipeline(self, pipeline: Pipeline) -> Iterator[Event]:
        for number in range(1, _MOST_ROUNDS + 1):
            changed = False
            for inner in pipeline.passes:
                changed |= yield from self.single(inner, (pipeline.name, f"round {number}"))
            if not changed:
                return
        raise InputError(self._stepper.module.file, 1, f"{pipeline.name} still changes the IR after {number} rounds")

    def single(self, entry: Pass, groups: tuple[str, ...]) -> Generator[Event, None, bool]:
        if self._failed:
            return False
        stepper = self._stepper
        rules = tuple(rule.info() for rule in stepper.use(entry.rules))
        yield PassStart(entry.name, groups, rules=rules, note=entry.note)
        changed, diagnostic = False, ""
        inserted: list[int] = []
        removed: list[int] = []
        try:
            for step in entry.driver(stepper):
                changed = changed or bool(step.edits)
                inserted += [edit.op for edit in step.edits if type(edit) is Insert]
                removed += [edit.op for edit in step.edits if type(edit) is Remove]
                yield step
        except RuleError as error:
            self._failed, diagnostic = True, error.step.note
            yield error.step
        if changed or self._ops is None:
            self._ops = stepper.module.size()
        caveat = stepper.caveat(imitates_compiler=entry in stepper.module.format.passes)
        created, erased = (len(stepper.module.counted_ops(ids)) for ids in (inserted, removed))
        yield PassEnd(changed, self._ops, created, erased, diagnostic=diagnostic, caveat=caveat)
        return changed
