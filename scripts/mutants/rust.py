"""Runs, for each Rust mutant, the tests that reach its function, until one fails."""

import json
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import schemata
from reasons import Fate
from schemata import CRATE, Mutant

FATES = CRATE / "fates.jsonl"
# Tests run in groups of like length, the quickest first, since a process takes time to compile its policy.
GROUPS = [0.05, 0.5, 2.0, float("inf")]


@dataclass(frozen=True)
class Test:
    name: str
    seconds: float
    reaches: frozenset[str]


def start(binary: Path, mutant: int, tests: list[str], *flags: str) -> subprocess.Popen[str]:
    # A mutant may allocate without end, and the copies of a body make its stack frame larger.
    limited = ["sh", "-c", 'ulimit -c 0; ulimit -d 4000000; exec nice "$@"', "sh", str(binary)]
    environment = os.environ | {"MUTANT": str(mutant), "RUST_MIN_STACK": str(64 << 20), "RUST_BACKTRACE": "0"}
    command = [*limited, "--exact", "--test-threads=1", *flags, *tests]
    return subprocess.Popen(
        command, cwd=CRATE, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )


def trace(binary: Path, name: str) -> Test:
    began, process = time.monotonic(), start(binary, 0, [name], "--nocapture")
    output = process.communicate()[0]
    if process.returncode != 0:
        raise SystemExit(re.sub(r"reached \S+\n", "", output) + f"{name} fails with no mutant in force")
    return Test(name, time.monotonic() - began, frozenset(re.findall(r"reached (\S+)\n", output)))


def first_failure(binary: Path, mutant: Mutant, tests: list[Test]) -> tuple[Fate, str]:
    with start(binary, mutant.number, [test.name for test in tests]) as process:
        timer = threading.Timer(10 + 5 * sum(test.seconds for test in tests), process.kill)
        timer.start()
        assert process.stdout
        running = ""
        for line in process.stdout:
            if found := re.match(r"test (\S+) \.\.\. ", line):
                running = found[1]
                if line.endswith("FAILED\n"):
                    process.kill()
                    timer.cancel()
                    return "caught", running
        process.wait()
        timer.cancel()
    return "survived" if process.returncode == 0 else "timeout" if process.returncode == -9 else "caught", running


class Trial:
    def __init__(self, binary: Path, jobs: int) -> None:
        names = re.findall(r"^(\S+): test$", subprocess.check_output([binary, "--list"], text=True), re.MULTILINE)
        with ThreadPoolExecutor(jobs) as pool:
            self.tests = {test.name: test for test in pool.map(lambda name: trace(binary, name), names)}
        self.last_to_catch: dict[str, Test] = {}

    def fate(self, binary: Path, mutant: Mutant) -> Fate:
        # Any test may depend on a constant.
        left = [test for test in self.tests.values() if mutant.place in test.reaches or not mutant.function]
        likely = self.last_to_catch.get(mutant.place)
        while left:
            longest = next(limit for limit in GROUPS if any(test.seconds <= limit for test in left))
            group = [likely] if likely in left and likely else [test for test in left if test.seconds <= longest]
            fate, name = first_failure(binary, mutant, group)
            if fate == "survived":
                left = [test for test in left if test not in group]
            # A test that waits on the clock can fail on a busy machine, so a failure counts only if it repeats.
            elif (fate := first_failure(binary, mutant, [self.tests[name]])[0]) != "survived":
                self.last_to_catch[mutant.place] = self.tests[name]
                return fate
            else:
                left.remove(self.tests[name])
        return "survived"


def run(paths: tuple[str, ...], resume: bool, jobs: int) -> dict[str, Fate]:
    mutants = [mutant for mutant in schemata.listed() if mutant.file.startswith(paths)]
    earlier = dict(map(json.loads, FATES.read_text().splitlines())) if resume and FATES.exists() else {}
    fates: dict[str, Fate] = {mutant.name: earlier.get(mutant.name, "survived") for mutant in mutants}
    wanted = [mutant for mutant in mutants if fates[mutant.name] == "survived"]

    def note(mutant: Mutant, fate: Fate) -> None:
        fates[mutant.name] = fate
        with FATES.open("a") as log:
            log.write(json.dumps([mutant.name, fate]) + "\n")
        if fate != "unviable":
            print(f"{fate}: {mutant.name}", flush=True)

    trial = None
    together = [mutant for mutant in wanted if mutant.function]
    for batch in [together, *([mutant] for mutant in wanted if not mutant.function)]:
        binary, viable = schemata.build(batch, lambda mutant: note(mutant, "unviable"))
        if binary:
            trial = trial or Trial(binary, jobs)
            with ThreadPoolExecutor(jobs) as pool:
                for mutant, fate in zip(viable, pool.map(trial.fate, [binary] * len(viable), viable), strict=True):
                    note(mutant, fate)
    return fates
