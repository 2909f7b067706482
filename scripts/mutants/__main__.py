"""Breaks each guard in turn, and fails unless a test notices or survivors.txt says why none can."""

import argparse
import sys

import reasons
import rego
import rust


def main() -> int:
    parser = argparse.ArgumentParser(prog="mutants", description=__doc__)
    parser.add_argument("paths", nargs="*", default=[""], help="only files that start so, such as policy/ or src/gate")
    parser.add_argument("--resume", action="store_true", help="skip the Rust mutants that earlier runs caught")
    parser.add_argument("--jobs", type=int, default=1, help="how many Rust mutants to test at once")
    arguments = parser.parse_args()
    paths = tuple(arguments.paths)
    fates = rust.run(paths, arguments.resume, arguments.jobs) | rego.run(paths)
    if not fates:
        parser.error(f"no mutant is in a file that starts with {' or '.join(paths)}")
    return 0 if reasons.check(fates, paths) else 1


sys.exit(main())
