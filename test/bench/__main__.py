"""Runs the chosen measurements, and writes their figures after each, so that a failure loses none."""

import argparse
import signal
import sys
import time
from pathlib import Path

from harness import REPOSITORY

from . import alone, beside_replica, report
from .lab import Lab

# Those with a replica come first, so that it need not read the others' binlog.
MEASUREMENTS = {
    "oltp": beside_replica.oltp,
    "bulk": beside_replica.bulk,
    "wide": beside_replica.wide,
    "copy": alone.first_copy,
    "latency": alone.latency,
    "idle": alone.idle,
    "hot": alone.hot_row,
    "unmapped": alone.unmapped,
    "tables": alone.many_tables,
    "large": alone.large_table,
}


def main():
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {' '.join(MEASUREMENTS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies all sizes (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="each rate is the median of so many (default: 3)")
    parser.add_argument("--profile", action="store_true", help="record PostgreSQL with perf during each timed step")
    parser.add_argument("--output", type=Path, default=REPOSITORY / "build" / "bench", help="default: build/bench")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASUREMENTS):
        parser.error(f"no such measurement: {' '.join(sorted(unknown))}")
    if options.scale < 0.01 or options.rounds < 1:
        parser.error("--scale must be at least 0.01, and --rounds at least 1")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers' folders are removed
    options.output.mkdir(parents=True, exist_ok=True)
    figures = []
    with Lab(options.scale, options.rounds, options.output if options.profile else None) as lab:
        for name, measure in MEASUREMENTS.items():
            if options.names and name not in options.names:
                continue
            if measure.__module__ == alone.__name__:
                lab.stop_replica()
            start = time.monotonic()
            with lab.measurement():
                figures += measure(lab)
            print(f"{name}: done in {time.monotonic() - start:.0f} s", flush=True)
            (options.output / "results.md").write_text(report.markdown(figures, lab.describe()))
            (options.output / "chart.svg").write_text(report.chart(figures))
    print("\n" + (options.output / "results.md").read_text())


main()
