"""How a system is doing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cuebook.actors.kernel import requests
from cuebook.journal.outcomes import Status


@dataclass(frozen=True, slots=True)
class Stats:
    """Of all shards together. Times are in seconds."""

    counts: Mapping[Status, int]
    """Every actor in the store, children too, by status."""
    resident: int
    """Actors that are in memory."""
    backlog: int
    """Requests and messages that await their turn."""
    running_actions: int
    """Queued ones too."""
    timer_lag_s: float
    """How late the last timer fired, in the shard where that is worst."""
    commits: int
    """Since the store was opened."""
    commit_p50_s: float
    """This and the next two are of each shard's last 1,024 commits."""
    commit_p99_s: float
    commit_max_s: float


def merge_stats(shards: Sequence[requests.Stats]) -> Stats:
    commit_ns = sorted(each for shard in shards for each in shard.recent_commit_ns) or [0]
    p50, p99, longest = (commit_ns[round(rank * (len(commit_ns) - 1))] for rank in (0.5, 0.99, 1))
    return Stats(
        {
            status: sum(shard.counts.get(status, 0) for shard in shards)
            for status in Status
            if status is not Status.PENDING
        },
        sum(shard.resident for shard in shards),
        sum(shard.backlog for shard in shards),
        sum(shard.running_actions for shard in shards),
        max(shard.timer_lag_ns for shard in shards) / 1e9,
        sum(shard.commits for shard in shards),
        p50 / 1e9,
        p99 / 1e9,
        longest / 1e9,
    )
