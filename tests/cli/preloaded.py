"""What each forked command would otherwise load for itself."""

from importlib import import_module
from pkgutil import walk_packages

from cuebook.actors import cli, definition_from_dsl
from cuebook.starlark_host import execute

import_module("tests.cli.command")
import_module("pytest")  # A forked process imports its parent's main script again.
for module in walk_packages(cli.__path__, f"{cli.__name__}."):
    import_module(module.name)

# These build the parsers.
definition_from_dsl("machine m { initial A  final A ok }")
execute("x = 1", filename="warm.star", predeclared={})
