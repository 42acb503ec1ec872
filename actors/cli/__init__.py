"""The `cuebook` command.

`verbs` declares each verb and imports nothing heavy, so that `--help` is quick. The work is done by
`inspection`, which only reads a store, and by `hosting`, which owns one or speaks to its owner.
`views` present what they find, and all of it leaves through `output`, where text is made safe.
"""

from cuebook.actors.cli.group import main

__all__ = ["main"]
