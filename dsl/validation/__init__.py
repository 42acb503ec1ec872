"""Finds mistakes in a machine that builds."""

from collections.abc import Iterator

from cuebook.dsl.definition import Definition
from cuebook.dsl.validation.data import check_defaults, check_passed_keys, check_transition_data
from cuebook.dsl.validation.issues import WARNINGS, Finding, Issue, ValidationError
from cuebook.dsl.validation.structure import StructureRules

__all__ = ["Issue", "ValidationError", "validate", "validate_or_raise"]


def validate(definition: Definition, *, imported: bool = False) -> list[Issue]:
    """The issues of a machine and its inline machines, in written order.

    With `imported`, also those of the imported machines that it invokes.
    """
    issues = []
    pending, seen = [(definition, "")], {definition}
    for machine, prefix in pending:
        for path, (code, message, place) in _findings(machine, machine is not definition):
            path = prefix + path if path else prefix.removesuffix("#")
            issues.append(
                Issue(code, "warning" if code in WARNINGS else "error", path, message, *place)
            )
        for state in machine.states.values():
            if state.invoke and (state.invoke.inline or imported):
                child = definition.machines.get(state.invoke.machine)
                if child is not None and child not in seen:
                    seen.add(child)
                    pending.append((child, f"{prefix}{state.path}#"))
    return sorted(issues, key=lambda issue: (issue.file or "", issue.line, issue.column))


def validate_or_raise(definition: Definition, *, imported: bool = False) -> None:
    """Raise `ValidationError` if `validate` finds an error. Warnings pass."""
    issues = validate(definition, imported=imported)
    if any(issue.severity == "error" for issue in issues):
        raise ValidationError(issues)


def _findings(machine: Definition, invoked: bool) -> Iterator[tuple[str, Finding]]:
    structure = StructureRules(machine, invoked)
    for finding in (*structure.check_ttl(), *check_defaults(machine)):
        yield "", finding
    for state in machine.states.values():
        for finding in (*structure.check_state(state), *check_passed_keys(machine, state)):
            yield state.path, finding
        for transition in state.transitions:
            for finding in (
                *structure.check_transition(transition),
                *check_transition_data(machine, transition),
            ):
                yield (state.parent or state).path, finding
