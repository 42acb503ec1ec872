"""The builtins, methods and modules that every script has. Importing this registers them."""

from cuebook.starlark_host.library import (
    builtins,
    containers,
    conversions,
    ordering,
    string_case,
    string_format,
    string_views,
    strings,
)

__all__ = [
    "builtins",
    "containers",
    "conversions",
    "ordering",
    "string_case",
    "string_format",
    "string_views",
    "strings",
]
