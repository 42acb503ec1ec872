import sys
from types import SimpleNamespace

import pytest

from cuebook.dsl import (
    DictResolver,
    DslError,
    FileResolver,
    ModuleResolver,
    ResolveError,
    SourceResolver,
)
from tests.dsl.snippets import build, write_files

TWO = "machine other {}  machine ship {}"


@pytest.fixture(params=["dict", "file", "source", "module"])
def resolver(request, tmp_path, monkeypatch):
    write_files(tmp_path, {"second/depot/ship.stm": TWO})
    monkeypatch.setitem(sys.modules, "depot", SimpleNamespace(ship="machine ship {}"))
    return {
        "dict": DictResolver({"depot.ship": build(TWO, "ship")}),
        "file": FileResolver([tmp_path / "first", str(tmp_path / "second")]),
        "source": SourceResolver({"depot.ship": TWO}.get),
        "module": ModuleResolver(),
    }[request.param]


def test_a_resolver_builds_a_machine_once(resolver):
    assert resolver.resolve("depot.ship").id == "ship"
    assert resolver.resolve("depot.ship") is resolver.resolve("depot.ship")


@pytest.mark.parametrize("name", ["depot.sail", "no_such_depot.ship", "ship", "", "depot..ship"])
def test_an_unknown_name_is_a_resolve_error(resolver, name):
    with pytest.raises(ResolveError, match="no machine"):
        resolver.resolve(name)


def test_a_name_cannot_lead_out_of_a_root(tmp_path):
    write_files(tmp_path, {"ship.stm": TWO})
    with pytest.raises(ResolveError, match="want names joined by dots"):
        FileResolver(tmp_path / "root").resolve(f"{tmp_path}.ship")


def test_a_module_may_hold_a_definition_or_a_factory(monkeypatch):
    ship = build(TWO, "ship")
    monkeypatch.setitem(sys.modules, "depot", SimpleNamespace(a=ship, b=lambda: ship, c=5))
    resolver = ModuleResolver()
    assert resolver.resolve("depot.a") is resolver.resolve("depot.b") is ship
    with pytest.raises(ResolveError, match="got int"):
        resolver.resolve("depot.c")


def test_broken_source_is_reported_under_the_machines_name():
    with pytest.raises(DslError, match=r"depot\.ship:1:16: unexpected"):
        SourceResolver(lambda name: "machine ship { ? }").resolve("depot.ship")
