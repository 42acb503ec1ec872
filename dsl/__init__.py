"""Statecharts: `.stm` text to a definition, its validation and diagrams, and how it runs."""

from cuebook.dsl.build import definition_from_dsl, definition_from_dsl_file, machine_names
from cuebook.dsl.definition import Definition
from cuebook.dsl.diagrams import render, render_mermaid
from cuebook.dsl.errors import ContextError, DslError, EventError, ResolveError
from cuebook.dsl.lib import BUILT_IN_ACTIONS
from cuebook.dsl.pinning import pin, unpin
from cuebook.dsl.resolvers import (
    DictResolver,
    FileResolver,
    MachineResolver,
    ModuleResolver,
    SourceResolver,
)
from cuebook.dsl.validation import Issue, ValidationError, validate, validate_or_raise

__all__ = [
    "BUILT_IN_ACTIONS",
    "ContextError",
    "Definition",
    "DictResolver",
    "DslError",
    "EventError",
    "FileResolver",
    "Issue",
    "MachineResolver",
    "ModuleResolver",
    "ResolveError",
    "SourceResolver",
    "ValidationError",
    "definition_from_dsl",
    "definition_from_dsl_file",
    "machine_names",
    "pin",
    "render",
    "render_mermaid",
    "unpin",
    "validate",
    "validate_or_raise",
]
