"""The builtins, methods and modules that every script has. Importing this registers them."""

from cuebook.starlark_host.library import (  # noqa: F401
    builtins,
    containers,
    conversions,
    json_module,
    math_module,
    ordering,
    string_case,
    string_format,
    string_views,
    strings,
    time_module,
)
