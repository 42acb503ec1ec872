"""Mutates valid input for a parser, and lets only cuebook's own errors out.

    python -m tests.robustness.fuzz SECONDS [PARSER...]

Each input comes from its seed alone, and a failure prints both.
"""

import json
import random
import re
import sys
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

from cuebook.actors import Channel, CuebookError, Sensitive
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.tokens import Signer
from cuebook.dsl import definition_from_dsl, validate
from cuebook.journal.codec import decode, encode
from cuebook.starlark_host.language import compile_program
from tests.dsl.random_sources import ACTIONS, MachineWriter

ROOT = Path(__file__).parents[2]
SIGNER = Signer(bytes(32))
HEAD = Head(9, "key", "default", {}, 7, 9, 0, "workflow", "", b"", b"")

_WORDS = re.compile(rb"\w+|\s+|.", re.DOTALL)
_AWKWARD = [
    *(bytes([byte]) for byte in b"\0\t\n\r\f\\\"'#()[]{}*.,:=-~\x80\xc1\xc7\xdd\xdf\xff"),
    *(text.encode() for text in ("\ufeff", "é", "\u2028", "٣", '"""', "1e999", "0x", "9" * 5000)),
    *(rb"\ud800", rb"\U99999999", rb"\N{", rb"\777", b"\xed\xa0\x80", b"lambda ", b"not "),
]


def mutated(dice, samples, by_words):
    def pieces():
        sample = dice.choice(samples)
        return _WORDS.findall(sample) if by_words else [bytes([byte]) for byte in sample]

    parts = pieces()
    for _ in range(dice.choice([1, 1, 1, 2, 4, 12])):
        at, other = dice.randrange(len(parts) + 1), pieces()
        start = dice.randrange(len(other))
        run = other[start : start + dice.choice([1, 1, 2, 8])]
        news = [[], run, run, [dice.choice(_AWKWARD)], [dice.randbytes(1)], run * 300]
        parts[at : at + dice.choice([0, 1, 1, 5])] = dice.choices(news, [4, 4, 4, 4, 4, 1])[0]
    return b"".join(parts)


@cache
def scripts():
    files = sorted([*ROOT.glob("docs/**/*.star"), *ROOT.glob("tests/starlark/cases/**/*.star")])
    chunks = [chunk for file in files for chunk in re.split(rb"\n\n(?=\S)", file.read_bytes())]
    return [chunk[:1500] for chunk in chunks if chunk]


@cache
def machines():
    return [MachineWriter(seed).source().encode() for seed in range(40)]


@cache
def values():
    moment = datetime(2030, 1, 2, tzinfo=UTC)
    times = [moment, moment.astimezone(ZoneInfo("Asia/Tokyo")), moment.replace(tzinfo=None)]
    each = [
        *(*times, date(2030, 1, 2), timedelta(1), Decimal("1.5"), UUID(int=5), 1 << 70),
        *({1, "a"}, frozenset({(1, 2)}), {1: [None], (2,): 1.5}, {"a": {"b": (b"c", True)}}),
        *(Sensitive("secret"), Channel("inbox")),
    ]
    return [encode(value, seal=str.encode, channels=True) for value in (*each, each)]


@cache
def tokens():
    return [SIGNER.token(HEAD, channel).encode() for channel in (None, "inbox", "é" * 40)]


def compile_script(source):
    # Every word is predeclared, so that more inputs get past the resolver.
    names = {word.decode() for word in re.findall(rb"[A-Za-z_]\w*", source)}
    compile_program(source, "fuzz.star", names)


def read_token(data):
    token = data.decode(errors="surrogateescape")
    SIGNER.verify(token, {9: HEAD}.get, for_channel=len(token) > 42)
    assert data in tokens(), "a token that was never issued is accepted"


def build_machine(source):
    validate(definition_from_dsl(source.decode(errors="surrogateescape"), actions=ACTIONS))


PARSERS = {
    "starlark": (compile_script, scripts, True),
    "stm": (build_machine, machines, True),
    "codec": (decode, values, False),
    "token": (read_token, tokens, False),
}


def fuzz(name, seeds):
    parse, samples, by_words = PARSERS[name]
    outcomes = Counter()
    for seed in seeds:
        data = mutated(random.Random(seed), samples(), by_words)
        try:
            parse(data)
            outcomes["accepted"] += 1
        except CuebookError as error:
            str(error)
            outcomes["refused"] += 1
        except BaseException as error:
            error.add_note(f"{name}, seed {seed}: {data!r:.3000}")
            raise
    return outcomes


def seeds_for(seconds):
    end = time.monotonic() + seconds
    return takewhile(lambda _: time.monotonic() < end, count())


if __name__ == "__main__":
    for name in sys.argv[2:] or PARSERS:
        print(json.dumps({name: fuzz(name, seeds_for(float(sys.argv[1])))}), flush=True)
