"""What a compiler's text format tells the rest of irstep."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from irstep.errors import IrstepError
from irstep.ir.costs import Costs
from irstep.ir.forms import PrintedForms
from irstep.ir.labels import Labels
from irstep.ir.layers import LayerNames
from irstep.ir.matching import MatchingHints
from irstep.ir.nodes import Block, Node, Operation, Region, Value
from irstep.ir.printer import print_op
from irstep.ir.semantics import Semantics
from irstep.ir.text_constraints import TextConstraints

if TYPE_CHECKING:
    from irstep.analysis.checks.check import Check
    from irstep.analysis.reduce.reducer import Reducer
    from irstep.analysis.variables import Variables
    from irstep.ir.attributes import AttributeSyntax
    from irstep.ir.diagnostics import Diagnostics
    from irstep.ir.dumps import Excerpt, Series, TextFile
    from irstep.ir.files import BinaryForm, UnreadableFile
    from irstep.ir.module import Module
    from irstep.ir.redaction import Redactor
    from irstep.ir.rewriter import Rewriter
    from irstep.numerics.runtime import Runtime
    from irstep.record import Recorder
    from irstep.rewrite import Pass, Pipeline


@dataclass(frozen=True, slots=True)
class Meaning:
    """What an op does, apart from the ops in its regions. The default is an unknown op, which may do anything."""

    pure: bool = False
    """It only computes its results: it may be dropped if unused, and merged with an equal op.

    If another op overwrites its operands or results, `analysis.storage` finds that it is not pure there.
    A pure function may be dropped once nothing calls it.
    """
    reads: bool = False
    writes: bool = False
    allocates: bool = False
    io: bool = False
    terminator: bool = False
    function: bool = False
    constant: bool = False
    parameter: bool = False
    """It defines one of its function's inputs, in a format whose parameters are ops."""
    commutative: bool = False
    fusible: Literal["elementwise", "broadcast", "reduce"] | None = None

    @property
    def known(self) -> bool:
        return self != UNKNOWN


UNKNOWN = Meaning()


class SourceLine(NamedTuple):
    """A place in the user's program. `code` is empty where the dump does not quote it."""

    file: str
    line: int
    code: str = ""


class Counts(NamedTuple):
    """Sizes as the format's own compiler counts them."""

    ops: int
    by_name: dict[str, int]
    uses: int


class Rereading(NamedTuple):
    """The new text of a function or an inner module, read into a module of its own."""

    function: Operation
    stand_ins: Mapping[Node, Node]
    """Maps each outer value or symbol that the old or new text refers to onto its placeholder in that module."""


class ExcerptReader(Protocol):
    """Reads single changed functions of one module. It is valid until a function is added or removed."""

    def find(self, change: Excerpt) -> Operation | None:
        """The function that the change is about."""

    def reread(self, function: Operation, change: Excerpt) -> Rereading | None:
        """The function's new text, parsed. None if the whole dump is needed to understand it or to report an error."""


class _LazyPart:
    def __init__(self, path: str) -> None:
        self._path = path

    def __set_name__(self, owner: type, name: str) -> None:
        self._place = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        part = resolve_name(self._path)
        setattr(*self._place, part)  # pictures ask for `labels` a dozen times for each op
        return part


def lazy_part(path: str) -> Any:
    """Declare a part of a format as `package.module:NAME`. It is imported on first use, which keeps start-up short."""
    return _LazyPart(path)


class Format(ABC):
    """One compiler's syntax and the meaning of its ops. An instance holds no state of any module.

    A subclass sets `name`, `title` and `suffix`, and writes the seven required methods. All else has a default.
    """

    name: str
    """As `irstep info --json` gives it."""
    title: str
    suffix: str
    unused_ops_die = False
    """Whether an op ceases to exist when its last use goes."""
    releases: Sequence[str] = ()
    """The compiler releases whose rules irstep tells apart."""
    has_values = True
    """False if ops share variables by name instead of passing values."""
    dump_recipe: tuple[str, str] | None = None
    """The compiler's name and a shell command that makes it dump its IR, for the welcome page."""

    # Optional parts. Assign one directly, or with `lazy_part`.
    labels: Labels = Labels()
    """What pictures say of branches and layouts."""
    layer_names: LayerNames = LayerNames()
    """Which layer of the model an op belongs to, where `scope` alone does not say."""
    costs: Costs = Costs()
    """The FLOPs and result bytes of ops, estimated from their shapes."""
    semantics: Semantics = Semantics()
    """How ops use storage and where they may move, for an IR with in-place ops, views or ops that must stay put."""
    matching: MatchingHints = MatchingHints()
    """How values pass through calls and tuples, so that a comparison follows an op into a function or out of one."""
    forms: PrintedForms = PrintedForms()
    """What depends on how an op is printed, for a format that has several forms of one op."""
    text_constraints: TextConstraints = TextConstraints()
    """What keeps the text valid between two dumps, and after a rule's edit."""
    passes: Sequence[Pass | Pipeline] = ()
    """The passes that only this format has."""
    checks: Sequence[Callable[[Module], Check]] = ()
    """The checks that only this format has. They run after the generic checks of structure."""
    attribute_syntax: AttributeSyntax = lazy_part("irstep.ir.attributes:DEFAULT_SYNTAX")
    """Converts attributes and constants to Python values and back. The default knows numbers, strings and lists."""
    diagnostics: Diagnostics = lazy_part("irstep.ir.diagnostics:BY_LOCATION")
    """Finds the op that a failed pass's message is about."""
    reducer: type[Reducer] | None = None
    """The edits with which `reduce` shrinks an input, where removing and bypassing ops is not enough."""
    recorder: type[Recorder] | None = None
    """The switches and hooks with which `irstep record` makes the compiler dump its IR."""
    runtime: type[Runtime] | None = None
    """Runs the IR, for `irstep check --numbers`."""
    redactor: type[Redactor] | None = None
    """Keeps weights and the user's folders out of a saved trace."""
    variables: type[Variables] | None = None
    """The analysis behind `irstep vars`, for a format that has no values."""

    binary: BinaryForm | None = None
    """How to read and write the format's binary files, if it has any."""
    unreadable_files: Sequence[UnreadableFile] = ()
    """The compiler's files that irstep cannot read, each with the way to get one that it can."""

    # Required.

    @abstractmethod
    def recognizes(self, text: str) -> bool:
        """Whether the text is one IR of this format, judged quickly."""

    @abstractmethod
    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        """Read text whose lines end in LF. Raises `InputError`, or notes a fault in `Module.problems` and goes on."""

    @abstractmethod
    def fill(self, node: Operation | Block | Region) -> str:
        """The node's `text` with the current names of its values. Untouched text comes back as it was read."""

    @abstractmethod
    def meaning(self, op: Operation) -> Meaning:
        """What the op does. Return `Meaning()` for an unknown op."""

    @abstractmethod
    def attributes(self, op: Operation) -> dict[str, str]:
        """Attributes as text, with aliases resolved."""

    @abstractmethod
    def signature(self, op: Operation) -> Hashable:
        """All that the op says besides its inputs and regions: operator, attributes, result types, layout.

        It leaves out names, locations, comments, addresses and counters, so it is equal across dumps.
        """

    @abstractmethod
    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        """The text of a new op, with the scope and location of `like`. It may complete the op's links and types."""

    # Finding the IR and the compiler's dumps.

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        """The start and end of each IR in a text that may hold prose, logging or other formats too.

        By default it is the whole text if the format recognises it, so no line is lost.
        """
        return [(0, len(text))] if self.recognizes(text) else []

    def from_object(self, program: object) -> str | bytes | None:
        """The text or binary file of one of the compiler's own Python objects, for `irstep.parse`; else None."""
        return None

    def split_log(self, log: TextFile, text: str, first: TextFile | None) -> list[Series]:
        """The runs in a pass log, the main one first; none if it is not this compiler's. `first` is its input IR."""
        return []

    def sort_dumps(self, files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
        """The runs in a dump directory, the main one first; none if it is not this compiler's."""
        return []

    def excerpt_reader(self, module: Module) -> ExcerptReader:
        """A reader of single changed functions, for a format that sets `DumpedPass.excerpt`."""
        raise NotImplementedError

    def release(self, module: Module) -> str | None:
        """The compiler release whose rules fit the module's syntax."""
        return None

    def possible_releases(self, module: Module) -> Sequence[str]:
        """The releases that may have written the module, where its syntax does not prove that it is `release`."""
        return ()

    # Writing.

    def text(self, module: Module) -> str:
        """The whole module, as a file that the compiler can read."""
        return print_op(module.root)

    def portable_text(self, node: Operation | Block | Region) -> str:
        """The node's `text`, spelled so that it means the same when it is copied into another dump."""
        return node.text

    def name_results(self, operator: str, number: int, count: int) -> list[str]:
        """Names for a new op's results. No name in the module holds a number from `number` on."""
        return [f"%{number + offset}" for offset in range(count)]

    def outline(self, rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
        """Move adjacent ops of one block into a fused computation, and return the op that replaces them."""
        raise IrstepError(f"{self.title} has no form for a fused group")

    # The structure of a module.

    def functions(self, module: Module) -> list[Operation]:
        """The graphs that can be shown by themselves, in text order."""
        return [op for op in module.ops() if op.regions and self.meaning(op).function]

    def entry(self, module: Module) -> Operation:
        """The graph to show first."""
        return module.functions()[0]

    def is_marker(self, op: Operation) -> bool:
        """Whether irstep made this op up for a mark in the text, such as a keyword that names the result."""
        return False

    uncounted_operators: frozenset[str] = frozenset()
    """The operators of ops that the compiler does not count, such as a graph, its inputs or its outputs."""

    def counted_among(self, ops: Iterable[Operation]) -> list[Operation]:
        """Those of some ops, alive or not, that count as ops. Totals and the counts of steps both come from this."""
        uncounted, is_marker = self.uncounted_operators, self.is_marker
        return [op for op in ops if op.name not in uncounted and (op.results or not is_marker(op))]

    def counted(self, module: Module) -> Iterable[Operation]:
        """The ops of a whole module that the compiler would count."""
        return self.counted_among(module.ops())

    def count(self, module: Module) -> Counts:
        ops = list(self.counted(module))
        by_name = Counter(op.name for op in ops)
        return Counts(len(ops), dict(sorted(by_name.items())), sum(len(op.operands) for op in ops))

    # What passes and checks may assume.

    def same_type(self, old: str, new: str) -> bool:
        """Whether a value of type `new` may replace one of type `old`."""
        return old == new

    def is_effect(self, value: Value) -> bool:
        """Whether the value only orders side effects, as a token does."""
        return False

    def link_role(self, op: Operation, link: int) -> Literal["callee", "mention", "control"]:
        """Whether the op's link is a function that it calls, one that it only names, or a control edge."""
        return "callee"

    def allows_cycles(self, region: Region) -> bool:
        """Whether ops of this region may use values that are defined after them."""
        return False

    def pinned(self, op: Operation) -> Literal["all", "writes"] | None:
        """How far the op may be reordered within its block.

        "all": it may not pass any op with effects. "writes": it may not pass writes. None: only its operands bind it.
        """
        if self.unused_ops_die or self.meaning(op).function:
            return None  # where unused ops die, edges alone order the effects
        meanings = [self.meaning(inner) for inner in op.walk()]
        if any(meaning.writes or meaning.io or not meaning.known for meaning in meanings):
            return "all"
        return "writes" if any(meaning.reads for meaning in meanings) else None

    def inexact(self, op: Operation) -> str | None:
        """Why two ops that print like this one may still differ, as with a rounded constant; else None."""
        return None

    def may_be_output(self, op: Operation) -> bool:
        """Whether the op's results may be read from outside though nothing uses them, so that `dce` must keep it."""
        return False

    # How an op is shown and found again.

    def label(self, op: Operation) -> str:
        """The name by which messages and pictures call the op."""
        return op.results[0].name if op.results else op.name

    def summary(self, op: Operation) -> str:
        """The op on one line, without comments."""
        return self.fill(op).strip().split("\n", 1)[0]

    def detail(self, op: Operation) -> str:
        """A few words to show beside the operator: a constant's value, a comparison's direction."""
        return ""

    def short_type(self, type: str) -> str:
        """The type as a node shows it, such as `f32[64,10]`."""
        return type

    def short_leaf(self, name: str) -> str:
        """A parameter's name or a literal, shortened for its label in a picture."""
        return name

    def stable_name(self, op: Operation) -> str | None:
        """A name that tends to survive from one dump to the next. It need not be unique."""
        return None

    def location(self, op: Operation) -> list[SourceLine]:
        """The lines of the user's program that made the op, the most relevant first."""
        return []

    def scope(self, op: Operation) -> tuple[str, ...]:
        """The model's layers around the op, outermost first."""
        return ()
