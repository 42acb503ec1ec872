from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from cuebook.journal.codec import decode, encode
from cuebook.journal.errors import EncodingError, LimitExceeded, StoreDamaged
from cuebook.journal.limits import Limits
from cuebook.journal.values import Channel, Sensitive

VALUES = [
    None,
    True,
    0,
    -(2**63) - 1,
    2**64,
    10**400,
    1.0,
    float("-inf"),
    "naïve 日本 \ud800",
    b"\x00\xff",
    (),
    [(1, [2, (3,)])],
    {1, "a", (2, 3)},
    frozenset({1}),
    {"b": 1, "a": {2: 3, (4, 5): None, None: b""}},
    datetime(2030, 1, 2, 3, 4, 5, 6, tzinfo=UTC),
    datetime(1960, 1, 2, tzinfo=timezone(timedelta(hours=-3, minutes=-30))),
    datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    datetime(2030, 1, 2, 3, 4),
    date(2030, 1, 2),
    timedelta(days=-1, microseconds=1),
    Decimal("1.10"),
    UUID(int=7),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_value_comes_back_as_the_type_it_was(value):
    back = decode(encode(value))

    assert type(back) is type(value)
    assert back == value
    assert isinstance(value, set) or repr(back) == repr(value)


class Number(int):
    pass


@pytest.mark.parametrize("stranger", [object(), Number(1), bytearray(b"x"), len, Channel("c")])
def test_what_cannot_be_stored_is_refused_with_its_path(stranger):
    with pytest.raises(EncodingError, match=r'^kwargs\["a"\]\[2\]: '):
        encode({"a": [0, 1, stranger]}, "kwargs")


def test_a_cycle_is_named_where_it_closes():
    loop = {"next": [1]}
    loop["next"].append(loop)

    with pytest.raises(EncodingError, match=r'^value\["next"\]\[1\]: the value contains itself'):
        encode(loop)


def test_nesting_is_allowed_up_to_the_limit_and_no_further():
    value = 0
    for _ in range(100):
        value = (value,)

    assert decode(encode(value)) == value
    with pytest.raises(LimitExceeded, match="nesting limit of 100"):
        encode([value])


def test_a_value_that_doubles_sixty_times_is_refused_without_being_expanded():
    value = ["x" * 100]
    for _ in range(60):
        value = [value, value]

    with pytest.raises(LimitExceeded, match="value_bytes limit of 4,194,304"):
        encode(value)


@pytest.mark.parametrize(
    "large", ["x" * (1 << 22), bytes(1 << 22), 1 << (1 << 24)], ids=["str", "bytes", "int"]
)
@pytest.mark.parametrize(
    "hold",
    [list, lambda many: {"k": tuple(many)}, lambda many: dict(enumerate(many))],
    ids=["list", "tuple", "dict"],
)
def test_one_large_item_held_many_times_is_refused_without_being_copied(large, hold):
    with pytest.raises(LimitExceeded, match="value_bytes limit"):
        encode(hold([large] * 100_000))


def test_a_set_is_not_sorted_once_it_is_too_large():
    with pytest.raises(LimitExceeded, match="value_bytes limit"):
        encode({("x" * (1 << 22),) * 100_000})


def test_the_size_limit_names_the_size():
    with pytest.raises(LimitExceeded, match="result is too large: 103 is over the value_bytes"):
        encode("x" * 101, "result", Limits(value_bytes=100))


def test_a_secret_is_sealed_once_and_never_stored_plain():
    sealed = []
    packed = encode([Sensitive("hunter2")], seal=lambda text: sealed.append(text) or b"cipher")

    assert encode(decode(packed), seal=sealed.append) == packed
    assert sealed == ["hunter2"]
    assert b"hunter2" not in packed
    with pytest.raises(EncodingError):
        encode(Sensitive("hunter2"))


def test_bytes_that_are_no_value_are_called_damage():
    with pytest.raises(StoreDamaged):
        decode(encode({"a": (1, 2)})[:-1])
    with pytest.raises(StoreDamaged):  # text where a UUID's bytes belong
        decode(encode(UUID(int=5)).replace(b"\xc4\x10", b"\xb0"))
