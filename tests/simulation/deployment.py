"""An application's code, as one release of it registers it."""

from cuebook.actors.api.link import Registered, Script
from cuebook.actors.api.linker import Linker
from cuebook.actors.api.machines import Machines
from cuebook.actors.kernel.requests import StartRoot
from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.limits import DEFAULT_LIMITS


class Deployment:
    def __init__(self, modules=(), workflows=None, machines=(), *, lenient=False):
        self.modules = modules
        self.machines = Machines(machines, lenient=lenient)
        specs = {each.name: ModuleSpec(tuple(each.actions), {}, each.files) for each in modules}
        scripts = {
            name: Script(source, f"{name}.star", {}) for name, source in (workflows or {}).items()
        }
        self.linker = Linker(specs, scripts, self.machines, DEFAULT_LIMITS)

    def prepare(self, launch):
        """The kernel's request for one of the API's."""
        if isinstance(launch.code, Registered):
            return StartRoot(
                self.linker.pin_name(launch.code.language, launch.code.name), launch.root
            )
        return StartRoot(self.linker.pin_script(launch.code), launch.root)
