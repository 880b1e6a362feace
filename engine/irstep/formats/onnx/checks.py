"""Reports what the reader found invalid in a model that it could still read."""

from collections.abc import Iterable

from irstep.analysis.checks.check import Check, Fault


class ModelCheck(Check):
    def check_input(self) -> Iterable[Fault]:
        for problem in self.module.problems:
            if problem.severity == "invalid":
                sentence = problem.message.replace("{", "(").replace("}", ")")  # braces would name a role
                yield Fault("model", sentence, {}, line=problem.line)


CHECKS = (ModelCheck,)
