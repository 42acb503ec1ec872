"""Bad input gets an error that names the cause and the place, and changes nothing."""

from pathlib import Path

import pytest

from cuebook.actors import (
    ActorSystem,
    Channel,
    ContextError,
    CuebookError,
    Limits,
    Module,
    Retry,
    StarlarkError,
    StoreError,
    ValidationError,
    definition_from_dsl,
)

FLOW = "def main(w, order = None):\n    return order"
TYPED = "machine typed { context { n: int }  initial A  final A ok }"

BAD_STARTS = [
    ({"flow": "def main(w):\n    return (1 +\n"}, r"workflow\.star:\d:\d"),
    ({"flow": "def main(w):\n    return odrer"}, r"workflow\.star:2:12"),
    ({"flow": 'load("module:nope", "x")\ndef main(w): pass'}, r"(?s):1:.*nope"),
    ({"flow": "x = 1"}, "main"),
    ({"flow": "paymnet"}, "no workflow is registered as 'paymnet'; did you mean 'payment'"),
    ({"flow": Path("no/such.star")}, r"such\.star"),
    ({"flow": 7}, "for parameter flow: got 7"),
    ({"flow": "#" * (2 << 20)}, "source_bytes"),
    ({"args": [1, 2]}, "main"),
    ({"args": "abc"}, "for parameter args"),
    ({"kwargs": {"odrer": 1}}, "odrer"),
    ({"kwargs": {1: 1}}, "keys are strings"),
    ({"kwargs": {"order": {"items": [object()]}}}, r'kwargs\["order"\]\["items"\]\[0\]'),
    ({"args": ["x" * (5 << 20)]}, "value_bytes"),
    ({"args": [Channel("")]}, "channel"),
    ({"key": ""}, "the key must be a string"),
    ({"key": "~mine"}, "reserved"),
    ({"key": "é" * 128}, "256 is over the key_bytes limit of 255"),
    ({"key": "\ud800"}, "not valid text at character 0"),
    ({"namespace": "a\0b"}, "NUL"),
    ({"annotations": {"n": 1}}, "for parameter annotations"),
    ({"timeout": "5s"}, "for parameter timeout: got '5s', want seconds or a timedelta"),
    ({"timeout": float("nan")}, "for parameter timeout"),
]


@pytest.mark.parametrize(("call", "words"), BAD_STARTS, ids=range(len(BAD_STARTS)))
def test_a_bad_start_starts_nothing(open_harness, call, words):
    harness = open_harness(workflows={"payment": FLOW})
    before = (harness.path / "data.mdb").read_bytes()

    with pytest.raises(CuebookError, match=words):
        harness.system.start_workflow(**{"flow": FLOW} | call)

    assert list(harness.system.list()) == []
    assert (harness.path / "data.mdb").read_bytes() == before


def test_a_context_that_misfits_starts_nothing(open_harness):
    system = open_harness(machines=[definition_from_dsl(TYPED)]).system

    with pytest.raises(ContextError, match=r"\bn\b"):
        system.start_machine("typed", {"n": "one"})
    assert list(system.list()) == []


def test_an_invalid_machine_is_refused_with_its_places_and_makes_no_store(tmp_path):
    invalid = definition_from_dsl("machine m {\n  initial A\n  state A {}\n}")

    with pytest.raises(ValidationError, match=r"(?s)3:\d.*terminal_missing_outcome"):
        ActorSystem(tmp_path / "store", machines=[invalid])
    assert not (tmp_path / "store").exists()


def test_a_registered_workflow_that_does_not_compile_leaves_the_store_free(tmp_path):
    with pytest.raises(StarlarkError, match=r"broken\.star:1"):
        ActorSystem(tmp_path, workflows={"broken": "def main(w) pass"})
    ActorSystem(tmp_path).close()


@pytest.mark.parametrize("inside", ["", "store"])
def test_a_path_that_is_or_is_under_a_file_is_refused(tmp_path, inside):
    file = tmp_path / "notes.txt"
    file.write_text("mine")

    with pytest.raises(StoreError, match=r"notes\.txt"):
        ActorSystem(file / inside)
    assert file.read_text() == "mine"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Retry(attempts=0), "attempts"),
        (lambda: Retry(then="retry"), '"fail" or "park"'),
        (lambda: Retry(delay=-1), "delay"),
        (lambda: Module("a b"), "name"),
        (lambda: Module("m").action(timeout=0), "timeout"),
        (lambda: Module("m").action(lambda: 1), "name"),
        (lambda: Limits(steps=0), r"Limits\.steps"),
    ],
)
def test_a_bad_setting_is_refused_where_it_is_made(make, words):
    with pytest.raises(CuebookError, match=words):
        make()


def test_text_that_is_not_unicode_is_journaled_and_read_back_whole(open_harness):
    """`os.listdir` gives such text for a file name that is not UTF-8."""
    name = b"caf\xe9".decode(errors="surrogateescape")
    files = Module("files")

    @files.action
    def read(path):
        raise OSError(f"cannot read {path}")

    source = """
load("module:files", "read")

def main(w, path):
    _, error = try_gather(read(path))
    sleep(time.hour)
    return [path, error.message, w.annotations["path"]]
"""
    harness = open_harness(modules=[files])
    harness.system.start_workflow(source, [name], key="run", annotations={"path": name})
    harness.settle()
    harness.restart(downtime=3600)

    assert harness.get("run").result(30) == [name, f"cannot read {name}", name]
    with ActorSystem.connect(harness.path) as client:
        assert client.get("run").info().annotations == {"path": name}
