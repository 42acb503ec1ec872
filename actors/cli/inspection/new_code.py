"""A source file, standing in for the pinned code of the script or machine that it would replace."""

from collections.abc import Sequence
from pathlib import Path

from cuebook.actors.api.linker import Catalogue
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.sources.application import Application
from cuebook.actors.cli.sources.files import language_of, read_machine
from cuebook.actors.kernel.head import Head, unpack_head
from cuebook.actors.kernel.tables import HEADS
from cuebook.dsl import chart, definition_from_dsl_file, machine_names
from cuebook.journal.behaviour import ModuleSpec, Program
from cuebook.journal.codec import might_hold_secret_or_channel
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import CHART
from cuebook.journal.packing import unpack
from cuebook.starlark_host import workflow

_MOST_NAMES_SHOWN = 10
_NO_MODULE = ModuleSpec((), {}, {})


class NewCode:
    """It is linked as each run was: with that run's limits, and the modules pinned with it.

    It replaces the code called `name`; by default that of `top`, or else its own namesake.
    """

    def __init__(
        self,
        readers: Sequence[Reader],
        path: Path,
        application: Application,
        name: str | None,
        top: Head | None,
    ) -> None:
        self.path = path
        self._application = application
        self._language = language_of(path)
        self._programs: dict[tuple[str, bytes], Program] = {}
        if self._language == CHART:
            self._own_names = machine_names(path)
        else:
            self._own_names, self._flow = [path.name], workflow.read_flow(path)
        if name is None and top is not None and top.language == self._language:
            name = top.name
        self.names = [name] if name else self._namesakes(readers)

    def replaces(self, head: Head) -> bool:
        return head.language == self._language and head.name in self.names

    def program(self, head: Head, reader: Reader) -> Program:
        if (key := (head.name, head.catalogue)) not in self._programs:
            catalogue = Catalogue(*unpack(reader.blob(head.catalogue)))
            build = self._machine if self._language == CHART else self._script
            self._programs[key] = build(head, catalogue, reader)
        return self._programs[key]

    def _script(self, head: Head, catalogue: Catalogue, reader: Reader) -> Program:
        pinned = unpack(reader.blob(catalogue.modules))
        modules = {name: ModuleSpec(*spec) for name, spec in pinned.items()}
        for name, spec in self._application.specs().items():
            # A secret is sealed differently each time, so only the recorded one can agree.
            old = modules.get(name, _NO_MODULE).constants
            secrets = {key: old[key] for key in old if might_hold_secret_or_channel(old[key])}
            modules[name] = spec._replace(constants={**spec.constants, **secrets})
        source, files = self._flow
        limits = Limits(**catalogue.limits)
        return workflow.load(workflow.pin(source, self.path.name, files, modules, limits))

    def _machine(self, head: Head, catalogue: Catalogue, reader: Reader) -> Program:
        name = read_machine(self.path, head.name if head.name in self._own_names else None).id
        # A handler that was given as a callable kept its name, even where the file binds it.
        recorded = chart.load(unpack(reader.blob(head.code))[1]).definition
        actions = {handler: handler for handler in recorded.action_names() if "." not in handler}
        machine = definition_from_dsl_file(self.path, name, actions=actions, require_actions=False)
        return chart.load(chart.pin(machine, Limits(**catalogue.limits)))

    def _namesakes(self, readers: Sequence[Reader]) -> list[str]:
        recorded = sorted({name for reader in readers for name in self._recorded_names(reader)})
        if shared := [name for name in self._own_names if name in recorded]:
            return shared
        if len(recorded) == 1:
            return recorded
        listed = ", ".join(recorded[:_MOST_NAMES_SHOWN]) or f"it has no {self._language}"
        raise WrongCall(
            f"nothing in the store is called {' or '.join(self._own_names) or self.path.name}: "
            f"say with --name what the file replaces ({listed})"
        )

    def _recorded_names(self, reader: Reader) -> set[str]:
        names: set[str] = set()
        reader.backend.on_damaged_row = lambda _: None  # Replaying reports those.
        for _, row in reader.rows(HEADS):
            if (head := unpack_head(row)).language == self._language:
                names.add(head.name)
                if names.issuperset(self._own_names):
                    break
        return names
