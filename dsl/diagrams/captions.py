"""The words in a diagram, as plain text. Each format escapes them in its own way."""

import json

from cuebook.dsl.definition import (
    Action,
    Arithmetic,
    Assignment,
    Branch,
    Compare,
    Const,
    Operand,
    Predicate,
    Ref,
    State,
    Transition,
)


def state_caption(state: State) -> list[str]:
    """The name, then a line for each thing that the state does."""
    lines = [state.name]
    hooks = {"enter": state.on_enter, "activity": state.on_activity, "exit": state.on_exit}
    lines += (f"on {moment} {_action(hook)}" for moment, hook in hooks.items() if hook)
    if timeout := state.timeout:
        delay = _literal(timeout.seconds) if timeout.key is None else f"context {timeout.key}"
        lines.append(f"timeout {delay}")
    if invoke := state.invoke:
        each = "" if invoke.collection is None else f" for {invoke.element} in {invoke.collection}"
        lines.append(f"invoke {'(inline)' if invoke.inline else invoke.machine}{each}")
    if state.defer:
        lines.append(f"defer {', '.join(sorted(state.defer))}")
    if state.outcome is not None:
        lines.append(f"outcome {state.outcome}")
    return lines


def transition_caption(transition: Transition) -> str:
    return _join(
        " | ".join(transition.kinds),
        _guard(transition.where),
        _assignments(transition.assignments),
        f"select {_action(transition.selector)}" if transition.selector else "",
        f"join {transition.join_mode}" if transition.join_mode else "",
    )


def branch_caption(transition: Transition, branch: Branch) -> str:
    if branch is transition.otherwise:
        condition = "else"
    elif transition.form == "select":
        condition = _literal(branch.label)
    else:
        condition = _guard(branch.when) or "success"
    return _join(condition, _assignments(branch.assignments))


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _action(action: Action) -> str:
    inputs = ", ".join(f"{key}: {_literal(value)}" for key, value in action.inputs.items())
    return f"{action.name}({inputs})" if inputs else action.name


def _guard(predicate: Predicate | None) -> str:
    return "" if predicate is None else f"[{_predicate(predicate, 'or')}]"


def _predicate(predicate: Predicate, outer: str) -> str:
    if isinstance(predicate, Compare):
        return _expression(predicate)
    terms = [_predicate(term, predicate.op) for term in predicate.terms]
    if predicate.op == "not":
        return f"not {terms[0]}"
    if not terms:
        return _literal(predicate.op == "and")
    text = f" {predicate.op} ".join(terms)
    return text if outer in ("or", predicate.op) else f"({text})"


def _assignments(assignments: tuple[Assignment, ...]) -> str:
    text = ", ".join(f"context.{key} = {_expression(value)}" for key, value in assignments)
    return text and f"/ {text}"


def _expression(node: Operand | Arithmetic | Compare) -> str:
    if isinstance(node, Const):
        return _literal(node.value)
    if isinstance(node, Ref):
        return f"{node.scope}.{node.key}"
    return f"{_expression(node.left)} {node.op} {_expression(node.right)}"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr, skipkeys=True)
