"""Builds the syntax tree as the parser reduces: one method for each rule of grammar.lark."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar

from lark import Transformer, v_args

from cuebook.dsl.definition import (
    Arithmetic,
    Assignment,
    Compare,
    Const,
    Field,
    FieldType,
    Operand,
    Place,
    Ref,
    Timeout,
)
from cuebook.dsl.errors import DslError, quote
from cuebook.dsl.syntax.literals import number_value, string_value
from cuebook.dsl.syntax.tree import (
    Argument,
    Arm,
    Block,
    Body,
    Call,
    Combination,
    Condition,
    ContextBlock,
    Edge,
    Fragment,
    Import,
    Invocation,
    Parenthesised,
    SourceFile,
    Trigger,
    Use,
    Word,
)

T = TypeVar("T")
_Assignments = tuple[Assignment, ...] | None
_Declaration = Callable[[SourceFile], None]


class _Setting(NamedTuple):
    field: str
    """A field of `Body`."""
    value: object


@v_args(inline=True)
class NodeBuilder(Transformer[Any, SourceFile]):
    def _text(self, word: Word) -> str:
        return word.text

    def _sequence(self, *items: T) -> tuple[T, ...]:
        return items

    def _entry(self, key: Word, value: T) -> tuple[str, T]:
        return key.text, value

    field_type = parameter_kind = moment = join_mode = comparator = operator = _text
    kinds = choices = assignments = _sequence
    parameter = argument = input = _entry

    def _texts(self, *words: Word) -> tuple[str, ...]:
        return tuple(word.text for word in words)

    binding = passed_key = fan_out = _texts

    # Declarations

    def start(self, *declarations: _Declaration) -> SourceFile:
        file = SourceFile()
        for declare in declarations:
            declare(file)
        return file

    def machine(self, keyword: Word, name: Word, body: Body) -> _Declaration:
        machine = Block(name.text, keyword.place, body)
        return lambda file: file.machines.update({name.text: machine})

    def event(self, name: Word, *fields: tuple[str, Field]) -> _Declaration:
        return lambda file: file.events.update({name.text: dict(fields)})

    def guard(self, name: Word, condition: Condition) -> _Declaration:
        return lambda file: file.guards.update({name.text: condition})

    def bindings(self, *bindings: tuple[str, str]) -> _Declaration:
        return lambda file: file.bindings.update(bindings)

    def fragment(self, keyword: Word, name: Word, *rest: Any) -> _Declaration:
        *parameters, body = rest
        _refuse_machine_settings(body, f"fragment {quote(name.text)}", keyword.place)
        fragment = Fragment(name.text, dict(parameters), body)
        return lambda file: file.fragments.update({name.text: fragment})

    def import_(self, keyword: Word, path: Word, alias: Word | None) -> _Declaration:
        declared = Import(string_value(path), keyword.place, alias.text if alias else None)
        return lambda file: file.imports.append(declared)

    def context_field(
        self, name: Word, kind: FieldType, optional: Word | None, default: Const | None = None
    ) -> tuple[str, Field]:
        if optional and default:
            raise DslError(
                f"field {quote(name.text)} has a default, so it cannot also be optional", name.place
            )
        value = default.value if default else None
        return name.text, Field(kind, optional is not None, value, name.place)

    event_field = context_field

    # Blocks

    def body(self, opening: Word, *rest: Any) -> Body:
        *items, closing = rest
        settings: dict[str, Any] = dict(item for item in items if isinstance(item, _Setting))
        members = tuple(item for item in items if not isinstance(item, _Setting))
        return Body(members=members, size=closing.offset - opening.offset, **settings)

    def state(self, keyword: Word, name: Word, body: Body) -> Block:
        _refuse_machine_settings(body, f"state {quote(name.text)}", keyword.place)
        return Block(name.text, keyword.place, body, keyword.text == "orthogonal")

    def final(self, keyword: Word, name: Word, label: Word, body: Body | None) -> Block:
        return self.state(keyword, name, replace(body or Body(), outcome=label.text))

    def use(self, keyword: Word, fragment: Word, *rest: Any) -> Use:
        *arguments, alias = rest
        return Use(fragment.text, keyword.place, dict(arguments), alias)

    def alias(self, name: Word | None) -> str | None:
        return name.text if name else None

    def condition(self, condition: Condition) -> Argument:
        return Parenthesised(condition)

    def initial(self, name: Word) -> _Setting:
        return _Setting("initial", name.text)

    def hook(self, moment: str, call: Call) -> _Setting:
        return _Setting(f"on_{moment}", call)

    def timeout(self, keyword: Word, seconds: Const | Word) -> _Setting:
        value = seconds.value if isinstance(seconds, Const) else seconds
        return _Setting("timeout", Timeout(value, None, keyword.place))

    def timeout_from_context(self, keyword: Word, key: Word) -> _Setting:
        return _Setting("timeout", Timeout(None, key.text, keyword.place))

    def ttl(self, keyword: Word, seconds: Const) -> _Setting:
        return _Setting("ttl", Timeout(seconds.value, None, keyword.place))

    def context(self, keyword: Word, *fields: tuple[str, Field]) -> _Setting:
        return _Setting("context", ContextBlock(dict(fields), keyword.place))

    def outcome(self, label: Word) -> _Setting:
        return _Setting("outcome", label.text)

    def no_history(self) -> _Setting:
        return _Setting("history", False)

    def defer(self, *kinds: Word) -> _Setting:
        return _Setting("defer", self._texts(*kinds))

    def carry(self, *keys: Word) -> _Setting:
        for key in keys:
            if key.text == "outcome":
                raise DslError("cannot carry 'outcome': the report has its own", key.place)
        return _Setting("carry", self._texts(*keys))

    def cancel_on_failure(self) -> _Setting:
        return _Setting("cancel_on_failure", True)

    def passes(self, *keys: tuple[str, str]) -> _Setting:
        return _Setting("passes", dict(keys))

    def invoke(self, keyword: Word, machine: Word, fan_out: tuple[str, str] | None) -> _Setting:
        return _Setting("invoke", Invocation(machine.text, keyword.place, *fan_out or ()))

    def invoke_inline(self, keyword: Word, fan_out: tuple[str, str] | None, body: Body) -> _Setting:
        _refuse_machine_settings(body, "an inline machine", keyword.place)
        return _Setting("invoke", Invocation(body, keyword.place, *fan_out or ()))

    def call(self, handler: Word, *inputs: tuple[str, Const | Word]) -> Call:
        return Call(handler, dict(inputs))

    # Transitions

    def plain(
        self, keyword: Word, source: Word, target: Word, trigger: Trigger | None, sets: _Assignments
    ) -> Edge:
        return Edge("to", keyword.place, source, (), Arm(target), trigger, sets)

    def choose(
        self,
        keyword: Word,
        source: Word,
        trigger: Trigger | None,
        sets: _Assignments,
        arms: tuple[Arm, ...],
        otherwise: Arm | None,
    ) -> Edge:
        return Edge("choose", keyword.place, source, arms, otherwise, trigger, sets)

    def select(
        self,
        keyword: Word,
        source: Word,
        call: Call,
        returns: tuple[Any, ...] | None,
        trigger: Trigger | None,
        arms: tuple[Arm, ...],
        otherwise: Arm | None,
    ) -> Edge:
        return Edge("select", keyword.place, source, arms, otherwise, trigger, None, call, returns)

    def join(
        self, keyword: Word, source: Word, mode: Literal["all", "any"], target: Word, otherwise: Arm
    ) -> Edge:
        return Edge("join", keyword.place, source, (Arm(target),), otherwise, join_mode=mode)

    def trigger(self, kinds: tuple[Word, ...], where: Condition | None) -> Trigger:
        return Trigger(kinds, where)

    def choice(self, when: Condition, target: Word, sets: _Assignments) -> Arm:
        return Arm(target, when, assignments=sets or ())

    def last_choice(self, target: Word, sets: _Assignments = None) -> Arm:
        return Arm(target, assignments=sets or ())

    otherwise = last_choice

    def cases(self, *arms: Arm) -> tuple[Arm, ...]:
        """Results are matched as text. Of a repeated label, the last counts."""
        return tuple({str(arm.label): arm for arm in arms}.values())

    def case(self, label: Const, target: Word) -> Arm:
        return Arm(target, label=label.value)

    def returns(self, *labels: Const) -> tuple[Any, ...]:
        return tuple(label.value for label in labels)

    # Predicates and expressions

    def disjunction(self, *terms: Condition) -> Combination:
        return Combination("or", terms)

    def conjunction(self, *terms: Condition) -> Combination:
        return Combination("and", terms)

    def negation(self, term: Condition) -> Combination:
        return Combination("not", (term,))

    def comparison(self, left: Word, op: str, right: Const | Word) -> Compare:
        field = self.reference(left) if left.type == "PATH" else Ref("event", left.text)
        if isinstance(right, Word):
            return Compare(field, op, self.reference(right._replace(place=left.place)))
        return Compare(field, op, right)

    def reference(self, path: Word) -> Ref:
        match path.text.split(".", 2):
            case ["event", key]:
                return Ref("event", key)
            case ["context", key]:
                return Ref("context", key)
        raise DslError(
            f"bad reference {quote(path.text)}: want event.FIELD or context.FIELD", path.place
        )

    def assignment(self, path: Word, value: Operand | Arithmetic) -> Assignment:
        target = self.reference(path)
        if target.scope != "context":
            raise DslError(f"cannot set {quote(path.text)}: want context.FIELD", path.place)
        return Assignment(target.key, value)

    def arithmetic(self, left: Operand, op: str, right: Operand) -> Arithmetic:
        return Arithmetic(left, op, right)

    def signed_arithmetic(self, left: Operand, signed: Word) -> Arithmetic:
        return Arithmetic(left, signed.text[0], self.number(signed._replace(text=signed.text[1:])))

    # Words

    def name(self, word: Word) -> Word:
        return word._replace(text=string_value(word)) if word.type == "STRING" else word

    def string(self, word: Word) -> Const:
        return Const(string_value(word))

    def number(self, word: Word) -> Const:
        return Const(number_value(word))

    def true(self) -> Const:
        return Const(True)

    def false(self) -> Const:
        return Const(False)

    def items(self, *items: Const) -> Const:
        return Const([item.value for item in items])


def _refuse_machine_settings(body: Body, owner: str, place: Place) -> None:
    for keyword, setting in ("ttl", body.ttl), ("context", body.context):
        if setting is not None:
            raise DslError(
                f"{owner} has a {keyword!r} on line {setting.place.line}, "
                "which belongs directly in a 'machine' block",
                place,
            )
