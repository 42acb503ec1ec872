import pytest

from cuebook.dsl import ContextError, EventError
from cuebook.dsl.schema import check_event, initial_context
from tests.dsl.snippets import build, machine

DEFINITION = build(
    machine(
        "context { id: string  tags: any = [[1]]  rate: float = 1  note: string? }",
        "event Pay { cents: int  card: bool? }  event Cancel { why: string }",
    )
)


def test_a_context_gets_its_own_copy_of_the_missing_defaults():
    given = {"id": "a", "rate": 2.5, "extra": None}
    context = initial_context(DEFINITION, given)
    assert context == {**given, "tags": [[1]]}
    context["tags"][0].append(2)
    assert initial_context(DEFINITION, given)["tags"] == [[1]]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({}, "field 'id' is missing"),
        ({"id": None}, "field 'id': got NoneType, want string"),
        ({"id": "a", "rate": True}, "field 'rate': got bool, want float"),
        ({"id": 1, "note": 2}, "field 'id'.*field 'note'"),
    ],
)
def test_a_context_that_misfits_is_refused(given, complaint):
    with pytest.raises(ContextError, match=complaint):
        initial_context(DEFINITION, given)


def test_only_a_declared_ordinary_event_is_checked():
    for kind, data in ("Pay", {"cents": 1, "card": None, "x": 1}), ("Cancel", {}), ("Other", {}):
        check_event(DEFINITION, kind, data)
    with pytest.raises(EventError, match="event 'Pay': field 'cents': got float, want int"):
        check_event(DEFINITION, "Pay", {"cents": 1.0})
