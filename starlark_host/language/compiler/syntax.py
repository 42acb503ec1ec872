"""The syntax tree. Each node's `at` is the source offset that its errors point to.

Runs of operators and `elif`s are flat, so that the tree is only as deep as the source looks.
"""

from typing import NamedTuple, TypeAlias


class Name(NamedTuple):
    at: int
    name: str


class Literal(NamedTuple):
    at: int
    value: int | float | str | bytes


ATOMS = Name, Literal


class Sequence(NamedTuple):
    """A list or tuple display."""

    at: int
    items: "list[Expression]"
    is_list: bool


class Entry(NamedTuple):
    key: "Expression"
    value: "Expression"


class DictDisplay(NamedTuple):
    at: int
    entries: list[Entry]


class ForClause(NamedTuple):
    at: int
    target: "Expression"
    iterable: "Expression"


class Comprehension(NamedTuple):
    at: int
    element: "Expression | Entry"
    first: ForClause
    rest: "list[ForClause | Expression]"


class Prefix(NamedTuple):
    at: int
    operator: str
    operand: "Expression"


class Link(NamedTuple):
    at: int
    operator: str
    operand: "Expression"


class Chain(NamedTuple):
    """Binary operators of one precedence, applied from the left."""

    at: int
    first: "Expression"
    links: list[Link]


class Conditional(NamedTuple):
    at: int
    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


class Dot(NamedTuple):
    at: int
    receiver: "Expression"
    name: str


class Index(NamedTuple):
    at: int
    receiver: "Expression"
    key: "Expression"


class Slice(NamedTuple):
    at: int
    receiver: "Expression"
    bounds: "list[Expression | None]"


class Arguments(NamedTuple):
    positional: "list[Expression]"
    keywords: "dict[str, Expression]"
    star: "Expression | None"
    stars: "Expression | None"


class Call(NamedTuple):
    at: int
    function: "Expression"
    arguments: Arguments


class Parameters(NamedTuple):
    defaults: "dict[str, Expression | None]"
    """Every named parameter, in order."""
    positional: int
    star: str | None
    stars: str | None

    @property
    def names(self) -> list[str]:
        return [*self.defaults, *filter(None, (self.star, self.stars))]


class Lambda(NamedTuple):
    at: int
    parameters: Parameters
    body: "Expression"


Expression: TypeAlias = (
    Name
    | Literal
    | Sequence
    | DictDisplay
    | Comprehension
    | Prefix
    | Chain
    | Conditional
    | Dot
    | Index
    | Slice
    | Call
    | Lambda
)


class Def(NamedTuple):
    at: int
    name: str
    parameters: Parameters
    body: "list[Statement]"


class If(NamedTuple):
    at: int
    branches: "list[tuple[Expression, list[Statement]]]"
    otherwise: "list[Statement]"


class For(NamedTuple):
    at: int
    target: Expression
    iterable: Expression
    body: "list[Statement]"


class Return(NamedTuple):
    at: int
    value: Expression | None


class Jump(NamedTuple):
    """`break`, `continue` or `pass`."""

    at: int
    keyword: str


class Load(NamedTuple):
    at: int
    module: str
    bindings: list[tuple[Name, str]]
    """Each name to bind, and what the module calls it."""


class Assign(NamedTuple):
    at: int
    target: Expression
    value: Expression


class Augment(NamedTuple):
    at: int
    operator: str
    target: Name | Index | Dot
    value: Expression


class Evaluate(NamedTuple):
    at: int
    value: Expression


Statement: TypeAlias = Def | If | For | Return | Jump | Load | Assign | Augment | Evaluate
