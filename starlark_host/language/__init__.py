"""The Starlark language, and the interface for embedding it.

    program = compile_program(text, "flow.star", predeclared=["sleep"], limits=limits)
    module = program.run({"sleep": sleep}, loader)     # once; frozen, and shared by every run

    meter = Meter(limits, on_turn=..., on_print=..., now=...)          # one for each run
    thread = Thread(meter)                                             # one for each greenlet
    thread.host = run                                                  # for builtins to find
    result = thread.call(module.globals["main"], [w, *decode_value(args, meter)])
    packed = encode_value(result, "the result", limits)

`values` says how values are held and how to add a type, `builtin` how to write a function for
scripts, and `meter` what is counted. A builtin fails by raising `StarlarkError(message)`.
"""

from cuebook.starlark_host.errors import StackFrame, StarlarkError, did_you_mean
from cuebook.starlark_host.language.attributes import Namespace
from cuebook.starlark_host.language.builtin import Builtin, attribute, builtin, method
from cuebook.starlark_host.language.functions import Function
from cuebook.starlark_host.language.iteration import elements
from cuebook.starlark_host.language.keys import dict_of, set_of
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.printing import brief, to_repr, to_str
from cuebook.starlark_host.language.program import Load, Loader, Module, Program, compile_program
from cuebook.starlark_host.language.sensitive import SensitiveString
from cuebook.starlark_host.language.storage import (
    STARLARK,
    adapt,
    decode_value,
    encode_value,
    starlark_dialect,
)
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.times import Duration, Time
from cuebook.starlark_host.language.values import (
    Callable,
    Collection,
    Dict,
    HostValue,
    List,
    Set,
    Value,
    freeze,
    new_dict,
    new_list,
    type_name,
    wrong_argument,
)

__all__ = [
    "STARLARK",
    "Builtin",
    "Callable",
    "Collection",
    "Dict",
    "Duration",
    "Function",
    "HostValue",
    "List",
    "Load",
    "Loader",
    "Meter",
    "Module",
    "Namespace",
    "Program",
    "SensitiveString",
    "Set",
    "StackFrame",
    "StarlarkError",
    "Thread",
    "Time",
    "Value",
    "adapt",
    "attribute",
    "brief",
    "builtin",
    "compile_program",
    "decode_value",
    "dict_of",
    "did_you_mean",
    "elements",
    "encode_value",
    "freeze",
    "method",
    "new_dict",
    "new_list",
    "set_of",
    "starlark_dialect",
    "to_repr",
    "to_str",
    "type_name",
    "wrong_argument",
]
