"""Everything that is wrong with a run, in one list."""

from irstep.ir import Problem
from irstep.trace import Finding, PassRecord
from irstep_viewer.window.state.run import Run


def troubles(run: Run) -> list[Finding | PassRecord | Problem]:
    """Failed checks, failed passes, what the reader went past, and last what could not be checked."""
    findings, problems = run.trace.findings, run.module.problems
    told = {(problem.line, problem.message) for problem in problems}
    failed = (finding for finding in findings if finding.checked and finding.kind != "error")  # its pass tells of it
    return [
        *(finding for finding in failed if (finding.line, finding.message) not in told),
        *(record for record in run.trace.passes if record.end and record.end.diagnostic),
        *problems,
        *(finding for finding in findings if not finding.checked),
    ]
