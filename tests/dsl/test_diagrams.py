import json
import re

import pytest

from cuebook.dsl import render, render_mermaid
from tests.dsl.snippets import build, machine

DEFINITION = build(
    machine("""
    orthogonal O {
      state L { timeout 5  initial X  state X {}  final Y ok  from X to Y on E }
      state R { initial Z  state Z { invoke job } }
    }
    from A to O on E where not (x == 1 or y == 2) set context.n = 1
    from O join all to B else to A""")
)


def test_mermaid_shows_regions_choices_and_active_states():
    assert (
        render_mermaid(DEFINITION, active={"O", "O.L.X"})
        == """\
stateDiagram-v2
  state "A" as s1_A
  state "B · outcome ok" as s2_B
  state "O" as s3_O {
    state "L · timeout 5" as s4_L {
      state "X" as s5_X
      state "Y · outcome ok" as s6_Y
      [*] --> s5_X
      s6_Y --> [*]
    }
    --
    state "R" as s7_R {
      state "Z · invoke job" as s8_Z
      [*] --> s8_Z
    }
  }
  state c0_s3_O <<choice>>
  [*] --> s1_A
  s2_B --> [*]
  s1_A --> s3_O : E [not (event.x == 1 or event.y == 2)] / context.n = 1
  s3_O --> c0_s3_O : join all
  c0_s3_O --> s2_B : success
  c0_s3_O --> s1_A : else
  s5_X --> s6_Y : E
  classDef active fill:#ffe08a,stroke:#946200,stroke-width:3px,color:#000
  class s3_O,s5_X active
"""
    )


def test_plantuml_keeps_a_regions_arrows_inside_it():
    text = render(DEFINITION, active={"O.L.X"})
    assert text.startswith("@startuml\n")
    assert text.endswith("\n@enduml\n")
    assert (
        """\
  state "L" as s4_L {
    state "X" as s5_X #ffe08a
    state "Y" as s6_Y
    s6_Y : outcome ok
    [*] --> s5_X
    s6_Y --> [*]
    s5_X --> s6_Y : E
  }
  s4_L : timeout 5
  --
"""
        in text
    )


MARKUP = ["<b>", '"', "%%", "%date", "$$", "[[", "**", "__", "{", "\n", "\x1b", "`", "&", ";"]


@pytest.mark.parametrize(
    ("draw", "escape", "base", "markup"),
    [
        (render_mermaid, r"#(\d+);", 10, [*MARKUP, "direction LR", ":::", "](", "_a_"]),
        (render, r"<U\+(\w{4})>", 16, [*MARKUP, "//", "--", "..", "\\", "/'", "~"]),
    ],
)
def test_a_name_is_never_read_as_markup(draw, escape, base, markup):
    name = " ".join(markup)
    quoted = json.dumps(name)
    text = draw(
        build(f"machine m {{ state {quoted} {{}}  from {quoted} to {quoted} on {quoted} }}")
    )
    captions = [
        *re.findall(r'state "(.*)" as s1_\w+$', text, re.M),
        *re.findall(r"-->.*? : (.*)", text),
    ]
    assert len(captions) == 2
    for caption in captions:
        unescaped = re.sub(escape, "\0", caption)
        assert [sign for sign in markup if sign in unescaped] == []
        shown = re.sub(escape, lambda match: chr(int(match[1], base)), caption)
        assert shown == name.replace("\n", r"\n").replace("\x1b", r"\x1b")
