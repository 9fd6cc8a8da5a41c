"""Runs the chosen parts, and writes the figures after each, so that one that fails loses no other's."""

import argparse
import signal
import sys
import time
import traceback
from pathlib import Path

from harness import REPOSITORY

from . import alone, beside_replica, copies, cutover, growth, queries, report
from .lab import Lab

# Each part yields its figures once it has compared the rows. Those with a replica come first, so that it can then go.
PARTS = {
    "oltp": beside_replica.oltp,
    "oltp-indexed": beside_replica.oltp_indexed,
    "bulk": beside_replica.bulk,
    "bulk-indexed": beside_replica.bulk_indexed,
    "wide": beside_replica.wide,
    "orders": beside_replica.orders,
    "cascade": beside_replica.cascade,
    "cascade-text": beside_replica.cascade_by_text,
    "copy": copies.key_only,
    "copy-indexed": copies.indexed,
    "lag": copies.lag,
    "latency": alone.latency,
    "idle": alone.idle,
    "hot": alone.hot_row,
    "unmapped": alone.unmapped,
    "transaction": alone.huge_transaction,
    "large": growth.large_table,
    "tables": growth.many_tables,
    "query": queries.five_groups,
    "tpch": queries.tpch,
    "nexmark": queries.nexmark,
    "cutover": cutover.pause,
}


def _scale(text):
    if not float(text) >= 0.01:
        raise argparse.ArgumentTypeError("a scale must be at least 0.01")
    return float(text)


def _choice(text):
    name, has_scale, scale = text.partition("=")
    if name not in ("all", *PARTS):
        raise argparse.ArgumentTypeError(f"there is no part {name}")
    return name, _scale(scale) if has_scale else None


def _options():
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=", description=__doc__)
    names = f"all (the default), or some of: {' '.join(PARTS)}. A SCALE is for that part alone."
    parser.add_argument("chosen", nargs="*", metavar="NAME[=SCALE]", type=_choice, help=names)
    parser.add_argument("--scale", type=_scale, default=1, help="multiplies all sizes (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="each rate is the median of so many (default: 3)")
    parser.add_argument("--profile", action="store_true", help="record PostgreSQL with perf during each timed step")
    parser.add_argument("--output", type=Path, default=REPOSITORY / "build" / "bench", help="default: build/bench")
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def _run(lab, name, scale, figures):
    """Adds the part's figures. False if it failed."""
    if PARTS[name].__module__ != beside_replica.__name__:
        lab.stop_replica()
    try:
        with lab.part(scale):
            for figure in PARTS[name](lab):
                figures.append(figure)
                print(report.row(figure), flush=True)
    except Exception:
        print(traceback.format_exc(), flush=True)
        figures.append(report.Figure(f"the part `{name}`", "**failed**"))
        return False
    return True


def main():
    options = _options()
    chosen = dict(options.chosen) or {"all": None}
    scales = {
        name: chosen.get(name) or chosen.get("all") or options.scale for name in PARTS if {name, "all"} & set(chosen)
    }
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers' folders are removed
    options.output.mkdir(parents=True, exist_ok=True)
    figures, done, failures = [], [], 0
    with Lab(options.rounds, options.output if options.profile else None) as lab:
        machine = lab.describe()
        for name, scale in scales.items():
            start = time.monotonic()
            failures += not _run(lab, name, scale, figures)
            done.append(f"`{name}` {scale:g} ({time.monotonic() - start:.0f} s)")
            print(f"done: {done[-1]}", flush=True)
            notes = [machine, "", f"Parts and their scales: {', '.join(done)}."]
            (options.output / "results.md").write_text(report.markdown(figures, notes))
            (options.output / "chart.svg").write_text(report.chart(figures))
    print("\n" + (options.output / "results.md").read_text())
    return 1 if failures else 0


sys.exit(main())
