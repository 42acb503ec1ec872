"""Pins code by hash and loads it again. This is the one place that knows both languages.

A root is pinned together with a *catalogue*: the hashes of every module, workflow and machine that
was registered when it started. Its descendants are linked from that, whatever is deployed later.

Starlark is imported on first use, so that a process with no workflow of its own starts sooner.
"""

from collections import ChainMap, OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict
from difflib import get_close_matches
from hashlib import blake2b
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from cuebook.actors.api.link import Script
from cuebook.actors.api.machines import Machines
from cuebook.actors.kernel.errors import NotFound
from cuebook.actors.kernel.ports import Pinned, ReadBlob
from cuebook.dsl import chart
from cuebook.dsl.definition import Definition
from cuebook.journal.behaviour import ModuleSpec, Program
from cuebook.journal.effects import StartChild
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import CHART, WORKFLOW
from cuebook.journal.packing import pack, unpack

T = TypeVar("T")

_NOUNS = {WORKFLOW: "workflow", CHART: "machine", "": "machine or workflow"}


def load_program(blob: bytes) -> Program:
    language, code = unpack(blob)
    if language == CHART:
        return chart.load(code)
    from cuebook.starlark_host import workflow

    return workflow.load(code)


class Catalogue(NamedTuple):
    limits: dict[str, int]
    modules: bytes
    """The hash of every `ModuleSpec`, by name."""
    workflows: dict[str, bytes]
    machines: dict[str, bytes]

    def find(self, language: str, name: str) -> bytes | None:
        machine = self.machines.get(name) if language != WORKFLOW else None
        return machine or (self.workflows.get(name) if language != CHART else None)


class Linker:
    """Callers' threads and the shard's share it."""

    def __init__(
        self,
        modules: Mapping[str, ModuleSpec],
        workflows: Mapping[str, Script],
        machines: Machines,
        limits: Limits,
    ) -> None:
        self._modules = modules
        self._machines = machines
        self._limits = limits
        self._programs = _Recent[Program]()
        self._pins = _Recent[Pinned]()
        self._blobs: dict[bytes, bytes] = {}
        pinned_workflows = {
            name: _add(self._blobs, (WORKFLOW, self._pin_source(script)))
            for name, script in workflows.items()
        }
        self._catalogue = Catalogue(
            asdict(limits),
            _add(self._blobs, {name: tuple(spec) for name, spec in modules.items()}),
            pinned_workflows,
            self._pin_machines(machines.reachable(machines.registered), self._blobs),
        )
        self._catalogue_hash = _add(self._blobs, self._catalogue)
        for code in pinned_workflows.values():  # so that a broken one is found now
            self.program(code, self._blobs.__getitem__)

    def program(self, code: bytes, read: ReadBlob) -> Program:
        return self._programs.get(code) or self._programs.put(code, load_program(read(code)))

    def pin_script(self, script: Script) -> Pinned:
        key = script.source, script.filename, tuple(script.files.items())
        if (pinned := self._pins.get(key)) is None:
            blobs: dict[bytes, bytes] = {}
            code = _add(blobs, (WORKFLOW, self._pin_source(script)))
            pinned = Pinned(code, self._catalogue_hash, "", ChainMap(blobs, self._blobs))
            self._pins.put(key, pinned)
        return pinned

    def pin_machine(self, definition: Definition, name: str = "") -> Pinned:
        if (pinned := self._pins.get(definition)) is None:
            blobs: dict[bytes, bytes] = {}
            name = name or definition.id
            codes = self._pin_machines(self._machines.reachable({name: definition}), blobs)
            catalogue = self._catalogue._replace(machines=self._catalogue.machines | codes)
            pinned = Pinned(codes[name], _add(blobs, catalogue), "", ChainMap(blobs, self._blobs))
            self._pins.put(definition, pinned)
        return pinned

    def pin_name(self, language: str, name: str) -> Pinned:
        if (pinned := self.latest(language, name)) is not None:
            return pinned
        if language != WORKFLOW and (definition := self._machines.resolve(name)) is not None:
            return self.pin_machine(definition, name)
        known = [*self._catalogue.machines, *self._catalogue.workflows]
        close = get_close_matches(
            name[:200], [each for each in known if self.latest(language, each)]
        )
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise NotFound(f"no {_NOUNS[language]} is registered as {name!r}{hint}")

    def latest(self, language: str, name: str) -> Pinned | None:
        code = self._catalogue.find(language, name)
        return None if code is None else Pinned(code, self._catalogue_hash, name, self._blobs)

    def parts(self, catalogue: bytes) -> list[bytes]:
        listed = Catalogue(*unpack(catalogue))
        return [listed.modules, *listed.workflows.values(), *listed.machines.values()]

    def link(self, catalogue: bytes, child: StartChild, read: ReadBlob) -> Pinned:
        key = catalogue, child.by, child.language, child.code
        if (pinned := self._pins.get(key)) is None:
            pinned = self._pins.put(key, self._link(catalogue, child, read))
        return pinned

    def _link(self, catalogue_hash: bytes, child: StartChild, read: ReadBlob) -> Pinned:
        catalogue = Catalogue(*unpack(read(catalogue_hash)))
        if child.by == "name":
            if (code := catalogue.find(child.language, child.code)) is None:
                return self.pin_name(child.language, child.code)
            return Pinned(code, catalogue_hash, child.code, {})
        limits, blobs = Limits(**catalogue.limits), dict[bytes, bytes]()
        if child.language == CHART:
            pinned = self._machines.pin_untrusted(child.code, limits)
        else:
            from cuebook.starlark_host import workflow

            specs = {
                name: ModuleSpec(*spec) for name, spec in unpack(read(catalogue.modules)).items()
            }
            pinned = workflow.pin(child.code, workflow.CHILD_SOURCE, {}, specs, limits)
        return Pinned(_add(blobs, (child.language or WORKFLOW, pinned)), catalogue_hash, "", blobs)

    def _pin_source(self, script: Script) -> bytes:
        from cuebook.starlark_host import workflow

        return workflow.pin(
            script.source, script.filename, script.files, self._modules, self._limits
        )

    def _pin_machines(
        self, definitions: Iterable[tuple[str, Definition]], blobs: dict[bytes, bytes]
    ) -> dict[str, bytes]:
        codes = {}
        for name, definition in definitions:
            codes[name] = _add(blobs, (CHART, self._machines.pin(definition, self._limits)))
            self._machines.bind(codes[name], definition)
        return codes


def _add(blobs: dict[bytes, bytes], plain: object) -> bytes:
    blob = pack(plain)
    digest = blake2b(blob, digest_size=20).digest()
    blobs[digest] = blob
    return digest


class _Recent(Generic[T]):
    """The last few things used."""

    _SIZE = 256

    def __init__(self) -> None:
        self._items: OrderedDict[Hashable, T] = OrderedDict()
        self._newest: T | None = None
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        item = self._items.get(key)
        if item is not None and item is not self._newest:
            with self._lock:
                self._items[key] = self._newest = item
                self._items.move_to_end(key)
        return item

    def put(self, key: Hashable, item: T) -> T:
        with self._lock:
            self._items[key] = self._newest = item
            while len(self._items) > self._SIZE:
                self._items.popitem(last=False)
            return item
