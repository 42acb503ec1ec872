"""Builds the syntax tree as the parser reduces each rule, and checks what the grammar does not."""

from typing import Any

from cuebook.starlark_host.errors import shorten
from cuebook.starlark_host.language.compiler import syntax
from cuebook.starlark_host.language.compiler.lexer import Token

_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=", "in", "not in")
_LEVELS = [
    ("or",),
    ("and",),
    _COMPARISONS,
    ("|",),
    ("^",),
    ("&",),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "//", "%"),
]
_PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS) for operator in group}

Children = list[Any]


class Malformed(Exception):
    def __init__(self, at: int, problem: str) -> None:
        self.at = at
        self.problem = problem


class TreeBuilder:
    """One method for each rule or alias in `grammar.lark`."""

    def start(self, statements: Children) -> Children:
        return statements

    block = start

    def def_(self, children: Children) -> syntax.Def:
        name, parameters, body = children
        return syntax.Def(name.at, name.value, parameters, body)

    def if_(self, children: Children) -> syntax.If:
        keyword, *parts, otherwise = children
        branches = list(zip(parts[::2], parts[1::2], strict=True))
        return syntax.If(keyword.at, branches, otherwise or [])

    def for_(self, children: Children) -> syntax.For:
        return syntax.For(children[0].at, *children[1:])

    def return_(self, children: Children) -> syntax.Return:
        return syntax.Return(children[0].at, children[1])

    def jump(self, children: Children) -> syntax.Jump:
        return syntax.Jump(children[0].at, children[0].value)

    def load(self, children: Children) -> syntax.Load:
        keyword, arguments = children
        if len(arguments) < 2 or type(arguments[0]) is _Marked:
            raise Malformed(keyword.at, "load needs a module and at least one name")
        bindings = []
        for argument in arguments[1:]:
            aliased = type(argument) is _Marked and argument.mark.type == "NAME"
            member = _quoted(argument.value if aliased else argument)
            if member.startswith("_"):
                raise Malformed(argument.at, f"load: {shorten(member)} is private to its module")
            name = argument.mark.value if aliased else member
            bindings.append((syntax.Name(argument.at, name), member))
        return syntax.Load(keyword.at, _quoted(arguments[0]), bindings)

    def assign(self, children: Children) -> syntax.Assign:
        target, sign, value = children
        return syntax.Assign(sign.at, target, value)

    def augment(self, children: Children) -> syntax.Augment:
        target, sign, value = children
        if not isinstance(target, syntax.Name | syntax.Index | syntax.Dot):
            raise Malformed(target.at, f"cannot use {sign.value} on this kind of expression")
        return syntax.Augment(sign.at, sign.value[:-1], target, value)

    def evaluate(self, children: Children) -> syntax.Evaluate:
        return syntax.Evaluate(children[0].at, children[0])

    def parameter(self, children: Children) -> Children:
        return children

    def parameters(self, declared: Children) -> syntax.Parameters:
        defaults: dict[str, syntax.Expression | None] = {}
        starred: dict[str, str | None] = {}
        positional, optional = 0, False
        for first, second in declared:
            name = first.value if first.type == "NAME" else second and second.value
            if "**" in starred or first.value in starred:
                raise Malformed(first.at, f"this parameter may not follow {list(starred)[-1]}")
            if name and (name in defaults or name in starred.values()):
                raise Malformed(first.at, f"duplicate parameter: {shorten(name)}")
            if first.type != "NAME":
                starred[first.value] = name
                continue
            defaults[name] = second
            if not starred:
                if optional and second is None:
                    raise Malformed(first.at, "a required parameter may not follow an optional one")
                positional, optional = positional + 1, second is not None
        if starred.get("*", "") is None and positional == len(defaults):
            at = declared[positional][0].at
            raise Malformed(at, "a bare * must be followed by keyword-only parameters")
        return syntax.Parameters(defaults, positional, starred.get("*"), starred.get("**"))

    arguments = start

    def keyword(self, children: Children) -> "_Marked":
        return _Marked(*children)

    spread = keyword

    def call(self, children: Children) -> syntax.Call:
        function, bracket, arguments = children
        return syntax.Call(bracket.at, function, _sort_arguments(arguments))

    def conditional(self, children: Children) -> syntax.Conditional:
        then, keyword, condition, otherwise = children
        return syntax.Conditional(keyword.at, condition, then, otherwise)

    def lambda_(self, children: Children) -> syntax.Lambda:
        return syntax.Lambda(children[0].at, *children[1:])

    def membership(self, words: Children) -> Token:
        return Token("OPERATOR", " ".join(word.value for word in words), words[0].at)

    def operation(self, run: Children) -> syntax.Expression:
        """Split operands and operators at the loosest operators, then each part likewise."""
        if len(run) == 1:
            return run[0]  # type: ignore[no-any-return]
        levels = [_PRECEDENCE[operator.value] for operator in run[1::2]]
        loosest = min(levels)
        cuts = [2 * index + 1 for index, level in enumerate(levels) if level == loosest]
        if len(cuts) > 1 and _LEVELS[loosest] is _COMPARISONS:
            raise Malformed(run[cuts[1]].at, "comparisons cannot be chained; join them with and")
        links = [
            syntax.Link(run[cut].at, run[cut].value, self.operation(run[cut + 1 : end]))
            for cut, end in zip(cuts, [*cuts[1:], len(run)], strict=True)
        ]
        return syntax.Chain(links[0].at, self.operation(run[: cuts[0]]), links)

    def prefix(self, children: Children) -> syntax.Expression:
        sign, operand = children
        is_number = type(operand) is syntax.Literal and isinstance(operand.value, int | float)
        if sign.value == "-" and is_number:
            return syntax.Literal(sign.at, -operand.value)
        return syntax.Prefix(sign.at, sign.value, operand)

    def name(self, children: Children) -> syntax.Name:
        return syntax.Name(children[0].at, children[0].value)

    def literal(self, children: Children) -> syntax.Literal:
        return syntax.Literal(children[0].at, children[0].value)

    def dot(self, children: Children) -> syntax.Dot:
        receiver, dot, name = children
        return syntax.Dot(dot.at, receiver, name.value)

    def index(self, children: Children) -> syntax.Index:
        receiver, bracket, key = children
        return syntax.Index(bracket.at, receiver, key)

    def slice_(self, children: Children) -> syntax.Slice:
        receiver, bracket, *bounds = children
        return syntax.Slice(bracket.at, receiver, [*bounds, None][:3])

    def group(self, children: Children) -> Any:
        return children[1]

    def bare_tuple(self, items: Children) -> syntax.Sequence:
        return syntax.Sequence(items[0].at, items, is_list=False)

    def tuple_(self, children: Children) -> syntax.Sequence:
        return syntax.Sequence(children[0].at, children[1:], is_list=False)

    def list_(self, children: Children) -> syntax.Sequence:
        return syntax.Sequence(children[0].at, children[1:], is_list=True)

    def dict_(self, children: Children) -> syntax.DictDisplay:
        return syntax.DictDisplay(children[0].at, children[1:])

    def entry(self, children: Children) -> syntax.Entry:
        return syntax.Entry(*children)

    def comprehension(self, children: Children) -> syntax.Comprehension:
        bracket, element, first, *rest = children
        return syntax.Comprehension(bracket.at, element, first, rest)

    def for_clause(self, children: Children) -> syntax.ForClause:
        return syntax.ForClause(children[0].at, *children[1:])


class _Marked:
    """An argument with a keyword, `*` or `**` before it."""

    def __init__(self, mark: Token, value: syntax.Expression) -> None:
        self.at = mark.at
        self.mark = mark
        self.value = value


def _quoted(argument: Any) -> str:
    if type(argument) is not syntax.Literal or not isinstance(argument.value, str):
        raise Malformed(argument.at, "load takes only string literals")
    return argument.value


_ARGUMENT_ORDER = {"": 0, "NAME": 1, "STAR": 2, "STARS": 3}
_ARGUMENT_KINDS = ["a positional argument", "a keyword argument", "*args", "**kwargs"]


def _sort_arguments(arguments: Children) -> syntax.Arguments:
    positional = []
    keywords: dict[str, syntax.Expression] = {}
    spreads: dict[int, syntax.Expression] = {}
    previous = 0
    for argument in arguments:
        rank = _ARGUMENT_ORDER[argument.mark.type if type(argument) is _Marked else ""]
        if rank < previous or rank in spreads:
            problem = f"{_ARGUMENT_KINDS[rank]} may not follow {_ARGUMENT_KINDS[previous]}"
            raise Malformed(argument.at, problem)
        previous = rank
        if rank == 0:
            positional.append(argument)
        elif rank > 1:
            spreads[rank] = argument.value
        elif argument.mark.value in keywords:
            raise Malformed(
                argument.at, f"keyword argument {shorten(argument.mark.value)} is repeated"
            )
        else:
            keywords[argument.mark.value] = argument.value
    return syntax.Arguments(positional, keywords, spreads.get(2), spreads.get(3))
