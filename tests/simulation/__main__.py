"""Runs any number of seeds: `python -m tests.simulation --count 100000`."""

import time
import traceback

import click

from tests.simulation.application import SEEDS_PER_APPLICATION, chart_sources
from tests.simulation.simulation import simulate


@click.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=1000, help="How many seeds to run.")
@click.option("--trace", is_flag=True, help="Show the charts, and every move and journal entry.")
def main(first, count, trace):
    began, failures, actors, entries = time.perf_counter(), 0, 0, 0
    for seed in range(first, first + count):
        if trace:
            print(*chart_sources(seed // SEEDS_PER_APPLICATION).values())
        try:
            ledger = simulate(seed, print if trace else None)
        except AssertionError as failure:
            failures += 1
            print(traceback.format_exc() if trace else failure, flush=True)
        else:
            actors += len(ledger.lives)
            entries += sum(len(life.entries) for life in ledger.lives.values())
            if trace:
                print(f"seed {seed} journaled {ledger.fingerprint()}")
    print(
        f"{count:,} seeds, {failures:,} failed: {actors:,} actors and {entries:,} journal entries "
        f"in {time.perf_counter() - began:,.0f} s"
    )
    raise SystemExit(bool(failures))


main()
