"""Builds cargo-mutants' mutants into one test binary, in which MUTANT picks the one that is in force.

A function with mutants gets one copy of its body for each. The crate holds only the modules below and their tests.
"""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from reasons import REPO, numbered

MODULES = ["gate", "engine", "policy"]
CRATE = REPO / "target/mutants"
COPIED = [*(f"src/{module}" for module in MODULES), "tests/suite", "policy", "examples/policy", "docs"]


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    span: tuple[int, int]
    replacement: str
    # The outermost function around it. A constant has none, and needs a build of its own.
    function: tuple[int, int] | None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.function[0] if self.function else ''}"

    def applied(self, source: str, start: int, end: int) -> str:
        return f"{source[start : self.span[0]]} {self.replacement} {source[self.span[1] : end]}"


def offsets(source: str, span: dict[str, Any]) -> tuple[int, int]:
    lines = source.split("\n")
    start, end = (
        sum(len(line) + 1 for line in lines[: at["line"] - 1]) + at["column"] - 1 for at in (span["start"], span["end"])
    )
    return start, end


def listed() -> list[Mutant]:
    """Copies the sources as they are now, so that they can be edited during a run."""
    for folder in COPIED:
        shutil.rmtree(CRATE / folder, ignore_errors=True)
        shutil.copytree(REPO / folder, CRATE / folder)
    shutil.copy(REPO / "Cargo.lock", CRATE)
    shutil.copy(REPO / "src/seeded.rs", CRATE / "src")
    shutil.copy(Path(__file__).with_name("switch.rs"), CRATE / "src/lib.rs")
    # With the same dependencies and features, nothing but this crate has to be compiled.
    manifest = (REPO / "Cargo.toml").read_text().replace("blastgate", "mutated")
    (CRATE / "Cargo.toml").write_text(re.sub(r"\[\[\w+]]\n(.+\n)*", "", manifest) + "\n[workspace]\n")

    files = [f"--file=src/{module}/**" for module in MODULES]
    found = json.loads(subprocess.check_output(["cargo", "mutants", "--list", "--json", *files], cwd=REPO))
    mutants: list[Mutant] = []
    for file, group in groupby(sorted(found, key=lambda item: item["file"]), lambda item: item["file"]):
        source, items = (CRATE / file).read_text(), list(group)
        functions = sorted({offsets(source, item["function"]["span"]) for item in items if item["function"]})
        names = numbered(re.sub(r":\d+:\d+:", ":", item["name"], count=1) for item in items)
        for name, item in zip(names, items, strict=True):
            span = offsets(source, item["span"])
            around = next((outer for outer in functions if outer[0] <= span[0] < outer[1]), None)
            mutants.append(Mutant(len(mutants) + 1, name, file, span, item["replacement"], around))
    return mutants


def switched(source: str, function: tuple[int, int], mutants: list[Mutant]) -> str:
    # rustfmt ends the signature's last line with the body's brace.
    signature = re.compile(r"^[^/\n]*\bfn \w.*?\{$", re.DOTALL | re.MULTILINE).search(
        source, source.rfind("\n", 0, function[0]) + 1
    )
    assert signature, mutants[0].name
    start, end = signature.end() - 1, function[1]
    # Each copy of a closure has a type of its own.
    wrap = "Vec::from_iter(%s).into_iter()" if re.search(r"\) -> impl \w*Iterator", signature[0]) else "%s"
    arms = "".join(
        f"\n/*mutant*/ {mutant.number} => return {wrap % mutant.applied(source, start, end)},\n/*mutant*/"
        for mutant in mutants
    )
    switch = f'match crate::enter("{mutants[0].place}") {{{arms} _ => {{}} }}'
    return f"{source[function[0] : start]}{{ {switch}\n{wrap % source[start:end]} }}"


def rewritten(source: str, mutants: list[Mutant]) -> str:
    for function, group in groupby(sorted(mutants, key=lambda m: m.span, reverse=True), lambda m: m.function):
        if function:
            source = source[: function[0]] + switched(source, function, list(group)) + source[function[1] :]
        else:
            source = next(group).applied(source, 0, len(source))
    return source


def culprit(error: dict[str, Any], sources: dict[str, str]) -> int | None:
    """The mutant whose copy of a body holds the error."""
    for span in (span for span in error["spans"] if span["is_primary"]):
        while span["expansion"]:
            span = span["expansion"]["span"]
        before = "\n".join(sources.get(span["file_name"], "").split("\n")[: span["line_start"]])
        if number := re.match(r" (\d+) =>", before.rpartition("/*mutant*/")[2]):
            return int(number[1])
    return None


def compile_with(sources: dict[str, str]) -> Path | list[dict[str, Any]]:
    originals = {file: (CRATE / file).read_text() for file in sources}
    for file, source in sources.items():
        (CRATE / file).write_text(source)
    command = ["cargo", "test", "--lib", "--no-run", "--message-format=json"]
    built = subprocess.run(command, check=False, cwd=CRATE, stdout=subprocess.PIPE, text=True)
    for file, source in originals.items():
        (CRATE / file).write_text(source)
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    if built.returncode == 0:
        return Path(next(message["executable"] for message in messages if message.get("executable")))
    said = (message["message"] for message in messages if message["reason"] == "compiler-message")
    return [message for message in said if message["level"] == "error" and message["spans"]]


def build(mutants: list[Mutant], on_unviable: Callable[[Mutant], None]) -> tuple[Path | None, list[Mutant]]:
    """The test binary, and the mutants that compile. Takes any number in functions, or one in a constant."""
    while mutants:
        files = {mutant.file for mutant in mutants}
        sources = {f: rewritten((CRATE / f).read_text(), [m for m in mutants if m.file == f]) for f in files}
        result = compile_with(sources)
        if isinstance(result, Path):
            return result, mutants
        unviable = {culprit(error, sources) for error in result} if mutants[0].function else {mutants[0].number}
        if not unviable - {None}:
            raise SystemExit("".join(error["rendered"] for error in result) + "the scratch crate does not compile")
        for mutant in mutants:
            if mutant.number in unviable:
                on_unviable(mutant)
        mutants = [mutant for mutant in mutants if mutant.number not in unviable]
    return None, []
