"""What validation finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cuebook.dsl.definition import Place
from cuebook.dsl.errors import printable
from cuebook.journal.errors import CuebookError

WARNINGS = frozenset(
    {
        "compare_type_mismatch",
        "expired_without_ttl",
        "op_type_mismatch",
        "outcome_on_composite",
        "outcome_on_nonterminal",
        "timeout_unhandled",
        "unreachable",
        "with_without_children",
    }
)
"""Every other code is an error."""


class Finding(NamedTuple):
    """What a rule says about the state that it was asked about."""

    code: str
    message: str
    place: Place


@dataclass(frozen=True, slots=True)
class Issue:
    code: str
    severity: Literal["error", "warning"]
    path: str
    """The state at fault, or the block around a transition's source. `""` is the machine, and
    `A#B` is state `B` of the machine that `A` invokes."""
    message: str
    file: str | None = None
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        place = Place(self.file, self.line, self.column)
        return printable(f"{place}: {self.severity}: {self.message} [{self.code}]")


class ValidationError(CuebookError):
    """A machine has errors. `issues` has its warnings too."""

    def __init__(self, issues: Sequence[Issue]) -> None:
        super().__init__(issues)
        self.issues = list(issues)

    def __str__(self) -> str:
        errors = (f"  {issue}" for issue in self.issues if issue.severity == "error")
        return "\n".join(["the machine is not valid:", *errors])
