import os
import random

from cuebook.dsl import DslError, pin, render, render_mermaid, unpin, validate
from tests.dsl.random_sources import ACTIONS, MachineWriter, damaged
from tests.dsl.snippets import build

ROUNDS = int(os.environ.get("CUEBOOK_FUZZ_ROUNDS", "300"))
ODD_WORDS = [
    *[
        '"',
        "\\",
        "\x00",
        "\r",
        "\ufeff",
        "é",
        "�",
        ".",
        "?",
        "#",
        "[",
        "]",
        "(",
        ")",
        "1e999",
        "-0",
        "a.b.c",
    ],
    *['""', '"."', r'"\N{"', r'"\ud800"', r'"\U99999999"', 'import "\\0"', "invoke {}", "use Wait"],
]


def mangled(seed):
    rng = random.Random(seed)
    source = MachineWriter(seed).source()
    for _ in range(rng.choice([1, 1, 1, 3])):
        source = damaged(source, rng.random(), ODD_WORDS * 3)
    at = rng.randrange(len(source))
    return rng.choice([source, source, source, source[:at], source[:at] + source[at + 1 :]])


def test_any_text_gives_a_usable_definition_or_a_dsl_error(tmp_path):
    built = 0
    for seed in range(ROUNDS):
        source = mangled(seed)
        try:
            definition = build(source, actions=ACTIONS, base_path=tmp_path)
        except DslError as error:
            report = str(error)
        else:
            built += 1
            loaded = unpin(pin(definition))
            report = "".join([*map(str, validate(loaded)), render(loaded), render_mermaid(loaded)])
        assert report.replace("\n", "").isprintable(), f"seed {seed}"
    assert 0 < built < ROUNDS
