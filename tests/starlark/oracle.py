"""Runs each program on stdin with starlark-go, and prints what `main()` gives, or null.

It has a process of its own because Go's runtime does not survive greenlets.
"""

import json
import sys

import starlark_go


def outcome(source):
    interpreter = starlark_go.Starlark()
    try:
        interpreter.exec(source)
        return interpreter.eval("main()")
    except starlark_go.StarlarkError:
        return None


starlark_go.configure_starlark(allow_set=True)
json.dump([outcome(source) for source in json.load(sys.stdin)], sys.stdout)
