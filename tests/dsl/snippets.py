"""Short ways to write and build test machines."""

import pytest

from cuebook.dsl import DslError, definition_from_dsl

build = definition_from_dsl


def machine(items, declarations=""):
    """A machine that starts in `A` and may end in `B`. `items` begins on line 2."""
    return (
        f"{declarations} event E {{}} machine m {{ initial A state A {{}} final B ok\n{items}\n}}"
    )


def only_transition(definition, source="A"):
    [transition] = definition.states[source].transitions
    return transition


def refusal(source, *args, **options):
    with pytest.raises(DslError) as caught:
        build(source, *args, **options)
    return caught.value


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
