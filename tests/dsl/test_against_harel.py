"""Builds and validates generated sources with both cuebook and harel."""

import harel

from cuebook import dsl
from tests.dsl.random_sources import ACTIONS, MachineWriter, damaged

# What harel accepts or crashes on, and cuebook refuses on purpose.
STRICTER = (
    "cannot hold a transition",
    "crosses a region's border",
    "must be a plain 'state'",
    "is already declared",
    "refers to itself",
    "cannot carry 'outcome'",
)


def short_sources(seeds):
    """harel's parser is slow, so long sources are left out."""
    for seed in seeds:
        if len(source := MachineWriter(seed).source()) < 1000:
            yield seed, source


def issues(api, source):
    found = api.validate(api.definition_from_dsl(source, actions=ACTIONS))
    # cuebook keeps a region's timers inside the region, and lets its states catch its own.
    differs = "timeout_unhandled" if "orthogonal" in source else None
    return {(issue.code, issue.severity, issue.path) for issue in found if issue.code != differs}


def error(api, source):
    try:
        api.definition_from_dsl(source, actions=ACTIONS)
    except api.DslError as refusal:
        return refusal
    return None


def assert_same_verdict(source):
    ours = error(dsl, source)
    if ours and any(reason in ours.message for reason in STRICTER):
        return
    theirs = error(harel, source)
    assert bool(ours) == bool(theirs), (ours, theirs, source)
    if ours is None:
        assert issues(dsl, source) == issues(harel, source), source
    elif not ours.message.startswith("unbound"):  # harel points at the machine, not the name
        assert theirs.line in (ours.line, None), (ours, theirs, source)


def test_validation_finds_the_same_issues():
    for seed, source in short_sources(range(100)):
        assert issues(dsl, source) == issues(harel, source), f"seed {seed}:\n{source}"


def test_damaged_source_is_refused_on_the_same_line():
    for seed, source in short_sources(range(100, 300)):
        assert_same_verdict(damaged(source, seed))
