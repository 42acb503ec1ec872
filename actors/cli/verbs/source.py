"""The verbs that look at source code without running it."""

from pathlib import Path

import click

from cuebook.actors.cli.exits import FAILED
from cuebook.actors.cli.verbs import options


@click.command()
@click.argument("paths", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
@click.option("--library", is_flag=True, help="The files need no main, and no machine.")
@options.modules
@click.option("--store", hidden=True, expose_value=False)  # so that scripts can pass it to any verb
@options.as_json
def check(paths: tuple[Path, ...], library: bool, modules: tuple[str, ...], as_json: bool) -> None:
    """Check .star and .stm files without running them.

    A path may be a folder. Each problem is printed as file:line:col, and the exit code is 1 if any
    is an error. What a script loads from a module is checked only if --module gives that module.

    \b
    Example:
      cuebook check pay.star order.stm --module shop.py
    """
    from cuebook.actors.cli.sources.application import load_application
    from cuebook.actors.cli.sources.checking import check_files, source_files
    from cuebook.actors.cli.views.source import print_problems

    files = source_files(paths)
    problems = check_files(files, load_application(modules).specs(), needs_main=not library)
    if not print_problems(problems, len(files), as_json):
        raise SystemExit(FAILED)


@click.command()
@click.argument("target", metavar="FILE|KEY")
@click.option(
    "--format",
    "notation",
    type=click.Choice(["plantuml", "mermaid"]),
    default="plantuml",
    show_default=True,
    help="The diagram's language.",
)
@click.option("--mermaid", is_flag=True, help="Short for --format mermaid.")
@options.machine
@options.namespace
@options.of_a_store
def render(
    target: str,
    notation: str,
    mermaid: bool,
    name: str | None,
    namespace: str,
    store: Path,
    as_json: bool,
) -> None:
    """Draw a .stm file, or a run with its active states marked.

    \b
    Examples:
      cuebook render order.stm --mermaid
      cuebook render order-7
    """
    from cuebook.actors.cli.inspection.charts import read_chart
    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.sources.files import LANGUAGES, read_machine
    from cuebook.actors.cli.views.source import print_diagram
    from cuebook.journal.outcomes import CHART

    language = LANGUAGES.get(Path(target).suffix.lower())
    if language == CHART:
        definition, active = read_machine(Path(target), name), list[str]()
    elif language is not None and Path(target).is_file():
        raise click.UsageError(f"{target} is a workflow, and only a chart can be drawn")
    else:
        with reading(store, namespace, target) as (reader,):
            definition, active = read_chart(reader, reader.find(namespace, target))
    print_diagram(definition, active, "mermaid" if mermaid else notation, as_json)
