"""Runs the faults and then the flood, prints their figures, and fails if a promise was broken."""

import argparse
import shutil
import sys

from .cluster import REPO, Cluster, run
from .faults import Faults
from .flood import flood
from .storm import storm

MOST_SHOWN = 30
KEPT = REPO / "target/chaos"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=...", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="picks the writes, the decisions and the faults' order")
    parser.add_argument("--kills", type=int, default=200, help="of both workloads together (%(default)s)")
    parser.add_argument("--rounds", type=int, default=1, help="how often each other fault comes (%(default)s)")
    parser.add_argument("--fault", action="append", default=[], choices=Faults.NAMES, help="only this one, or these")
    parser.add_argument("--flood", type=int, default=100_000, help="refused requests (%(default)s)")
    return parser.parse_args()


def report(title: str, figures: dict[str, object], problems: list[str]) -> bool:
    print(f"\n{title}")
    for name, value in figures.items():
        shown = ", ".join(f"{key} {part}" for key, part in value.items()) if isinstance(value, dict) else value
        print(f"  {name}: {shown}")
    for problem in problems[:MOST_SHOWN]:
        print(f"FAILED: {problem}")
    sys.stdout.flush()
    return not problems


def main() -> int:
    options, cluster = arguments(), Cluster()
    volume, held = cluster.ledger.parent, False
    volume.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256m", "ledger", volume)
    try:
        results = []
        if options.kills or options.rounds:
            figures, problems = storm(cluster, options.seed, options.kills, options.rounds, options.fault)
            results.append(report(f"Faults, seed {options.seed}", figures, problems))
        if options.flood:
            results.append(report("Flood", *flood(cluster, options.flood)))
        held = all(results)
    finally:
        if not held:
            shutil.rmtree(KEPT, ignore_errors=True)
            unwanted = shutil.ignore_patterns("etcd", "pki", "cache", "*kubeconfig", "ballast")
            shutil.copytree(cluster.state, KEPT, ignore=unwanted)
            print(f"The logs, the audit log, etcd's history and the ledger are in {KEPT}")
    return 0 if held else 1


sys.exit(main())
