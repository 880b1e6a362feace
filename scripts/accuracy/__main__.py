"""Scores the matcher: of the ops that survive a real compiler's pass, how many does it pair with their true selves?"""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable
from pathlib import Path

import click

from accuracy.cases import Case, all_cases
from irstep.compare import difference
from irstep.ir import Module, Operation
from irstep.registry import identify, read

_TARGET = 0.99


def _identity(op: Operation) -> Hashable:
    """The op's operator and unique location; None for an op that is implied, or has no location or several."""
    format = op.module.format
    if format.name == "hlo":
        scope = format.scope(op) if op.results and not op.regions else ()
        return (op.name, scope) if scope else None
    lines = format.location(op) if op.text else []
    return (op.name, lines[0]) if len(lines) == 1 else None


def _identified(module: Module, located: str) -> dict[Hashable, Operation]:
    """The module's ops by identity, leaving out those that share one, such as the copies of an op."""
    identities = list(map(_identity, read(identify(located)).ops()))
    counts = Counter(identities)
    return {key: op for key, op in zip(identities, module.ops(), strict=True) if key and counts[key] == 1}


def _has_effects(op: Operation) -> bool:
    meaning = op.meaning
    return not (meaning.pure or meaning.terminator or meaning.function or meaning.parameter)


def score(case: Case, verbose: bool) -> Counter[str]:
    before, after = (read(identify(text)) for text in case.plain)
    olds, news = _identified(before, case.located[0]), _identified(after, case.located[1])
    partners = difference(before, after).partners
    counts = Counter(pairs=1)
    for old, new in ((op, news[key]) for key, op in olds.items() if key in news):
        found, effects = partners.get(old), _has_effects(old)
        counts.update(survivors=1, right=int(found is new), effects=int(effects), erased=int(effects and not found))
        if verbose and found is not new:
            verdict = f"paired with line {found.line}" if found else "erased" + ", with effects" * effects
            print(f"{case.name}: {old.name} goes from line {old.line} to {new.line}, but is {verdict}")
    return counts


def _cases(held_out: bool, cache: Path | None) -> list[Case]:
    file = cache and cache / ("held_out.json" if held_out else "development.json")
    if file and file.exists():
        return [Case(*fields) for fields in json.loads(file.read_text())]
    cases = list(all_cases(held_out))
    if file:
        file.write_text(json.dumps(cases))
    return cases


@click.command()
@click.option("--development", is_flag=True, help="Leave out the held-out inputs, and list each mistake.")
@click.option("--cache", type=click.Path(exists=True, path_type=Path), help="A folder to keep compiler output in.")
def main(development: bool, cache: Path | None) -> None:
    """Print a table of the matcher's accuracy. Exits with 1 if a set of inputs misses the target."""
    rows, met = [], True
    for held_out in (False,) if development else (False, True):
        label = "held out" if held_out else "development"
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for case in _cases(held_out, cache):
            groups[case.group] += score(case, verbose=development)
        total = sum(groups.values(), Counter[str]())
        met = met and total["right"] >= _TARGET * total["survivors"] and not total["erased"]
        for group, counts in (*sorted(groups.items()), ("All", total)):
            rows.append(
                f"| {label} | {group} | {counts['pairs']} | {counts['survivors']:,} "
                f"| {counts['right'] / counts['survivors']:.2%} | {counts['erased']} of {counts['effects']:,} |"
            )
    print("| Set | Inputs | Pairs | Survivors | Paired right | With effects, shown as erased |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
