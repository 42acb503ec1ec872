import random
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from pathlib import Path

import pytest

from cuebook.dsl import definition_from_dsl_file, pin, unpin
from cuebook.dsl.definition import State
from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.packing import pack
from tests.dsl.random_sources import ACTIONS, MachineWriter
from tests.dsl.snippets import build, machine, only_transition, write_files

STORED = Path(__file__).parent / "pinned"


def contents(definition):
    """Everything but the callables, as text, so that `1`, `1.0` and `True` differ."""

    def value(state, name):
        return sorted(state.defer) if name == "defer" else getattr(state, name)

    states = [[value(s, field.name) for field in fields(State)] for s in definition.states.values()]
    machines = {key: contents(machine) for key, machine in definition.machines.items()}
    return repr(
        (definition.id, definition.events, definition.context, definition.ttl, states, machines)
    )


def test_generated_machines_come_back_whole():
    for seed in range(100):
        definition = build(MachineWriter(seed).source(), actions=ACTIONS)
        assert contents(unpin(pin(definition))) == contents(definition), f"seed {seed}"


def test_format_one_still_loads():
    """`format1.bin` is `pin` of the source beside it. It is stored data: never write it again."""
    source = (STORED / "format1.stm").read_text(encoding="utf-8")
    loaded = unpin((STORED / "format1.bin").read_bytes())
    assert contents(loaded) == contents(build(source, "depot"))


def test_the_bytes_depend_on_neither_the_folder_nor_the_callables(tmp_path):
    files = {
        "main.stm": machine("on enter act  state C { invoke x.job }", 'import "lib/a.stm" as x'),
        "lib/a.stm": "machine job { on exit act }",
    }
    pins = set()
    for folder, action in ("one", print), ("two", repr):
        write_files(tmp_path / folder, files)
        pins.add(
            pin(definition_from_dsl_file(tmp_path / folder / "main.stm", actions={"act": action}))
        )
    [data] = pins
    loaded = unpin(data)
    assert loaded.actions == {}
    assert loaded.machines["x.job"].root.on_exit.place == ("a.stm", 1, 23)


def test_the_values_of_guard_dicts_are_pinned():
    values = (Decimal("1.10"), None)
    definition = build(machine("from A to B on E where g"), guards={"g": {"x__in": values}})
    assert only_transition(unpin(pin(definition))).where.right.value == values


def test_a_newer_format_is_named():
    with pytest.raises(StoreError, match="format 2: it needs a newer cuebook"):
        unpin(pack([2, "anything"]))


def test_damaged_bytes_raise_only_store_errors():
    data = (STORED / "format1.bin").read_bytes()
    with pytest.raises(StoreDamaged):
        unpin(data[:-1])
    rng = random.Random(0)
    for _ in range(500):
        at = rng.randrange(len(data))
        with suppress(StoreError):
            unpin(data[:at] + rng.randbytes(1) + data[at + 1 :])
