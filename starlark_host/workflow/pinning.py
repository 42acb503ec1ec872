"""A script and all that it needs to run, as bytes that later edits and deployments cannot touch."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.packing import pack, unpack
from cuebook.starlark_host.language import StarlarkError
from cuebook.starlark_host.workflow.loading import Linkage, compile_file
from cuebook.starlark_host.workflow.top_level import no_entry


def read_flow(path: Path, limits: Limits = DEFAULT_LIMITS) -> tuple[str, dict[str, str]]:
    """A script's text, and that of each file that it loads from in or below its folder."""
    folder = path.parent.resolve()

    def read_loaded(name: str) -> bytes:
        try:
            file = (folder / name).resolve()
        except (OSError, RuntimeError, ValueError):
            raise StarlarkError(f"cannot load {name}: the path leads to no file") from None
        if not file.is_relative_to(folder):
            raise StarlarkError(f"cannot load {name}: it links outside the workflow's folder")
        return _read(file, name, limits)

    main = compile_file(_read(path, str(path), limits), path.name, limits)
    return main.source.text, Linkage(main, read_loaded, {}, skip_unknown_modules=True).files()


def _read(file: Path, shown_as: str, limits: Limits) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(limits.source_bytes + 1)  # enough for the compiler to refuse it
    except OSError as error:
        raise StarlarkError(f"cannot read {shown_as}: {error.strerror}") from None


def pin(
    source: str | bytes,
    filename: str,
    files: Mapping[str, str],
    modules: Mapping[str, ModuleSpec],
    limits: Limits = DEFAULT_LIMITS,
) -> bytes:
    """The same code gives the same bytes. Files and modules that it does not load are left out."""
    main = compile_file(source, filename, limits)
    linkage = Linkage(main, files.get, modules)
    specs = {
        name: (sorted(spec.actions), sorted(spec.constants.items()), sorted(spec.files.items()))
        for name, spec in linkage.modules.items()
    }
    return pack((main.source.text, filename, linkage.files(), specs, asdict(limits)))


def unpin(code: bytes) -> Linkage:
    source, filename, files, specs, limits = unpack(code)
    modules = {
        name: ModuleSpec(actions, dict(constants), dict(shipped))
        for name, (actions, constants, shipped) in specs.items()
    }
    return Linkage(compile_file(source, filename, Limits(**limits)), files.get, modules)


def check(
    source: str | bytes,
    filename: str,
    files: Mapping[str, str],
    modules: Mapping[str, ModuleSpec] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    *,
    needs_main: bool = True,
) -> None:
    """Raise the first `StarlarkError` that can be found without running anything.

    What is loaded from a module that is not in `modules` is taken on trust.
    """
    main = compile_file(source, filename, limits)
    Linkage(main, files.get, modules or {}, skip_unknown_modules=True)
    if needs_main and "main" not in main.global_names:
        raise no_entry(main, "main")
