"""Switches off each rule of the default policy, then each condition, and runs `opa test`."""

import base64
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reasons import REPO, Fate, numbered


def extent(source: str, node: dict[str, Any]) -> tuple[int, int]:
    location = node["location"]
    start = sum(map(len, source.splitlines(keepends=True)[: location["row"] - 1])) + location["col"] - 1
    return start, start + len(base64.b64decode(location["text"]).decode())


def branch_mutants(source: str, branch: dict[str, Any]) -> Iterator[tuple[str, str]]:
    start, end = extent(source, branch)
    title = source[start:].split("\n")[0].removesuffix(" if {")
    conditions = [extent(source, condition) for condition in branch["body"]]
    first, last = conditions[0][0], conditions[-1][1]
    if branch.get("default"):
        off, conditions = f"{source[:start]}# {source[start:]}", []
    elif source[start:first].rstrip().endswith(" if {"):
        off = f"{source[:first]}false\n{source[first:]}"
    elif source[start:first].endswith(" if "):
        off = f"{source[:first]}{{ false; {source[first:last]} }}{source[last:]}"
    else:
        end = source.index("\n", end)
        off, conditions = f"{source[:end]} if false{source[end:]}", []
    yield f"switch off `{title}`", off
    for begin, stop in conditions:
        condition = source[begin:stop].split("\n")[0]
        yield f"drop `{condition}` from `{title}`", f"{source[:begin]}true{source[stop:]}"
    if "else" in branch:
        yield from branch_mutants(source, branch["else"])


def mutants(file: Path) -> Iterator[tuple[str, str]]:
    parse = ["opa", "parse", "--format", "json", "--json-include", "locations", str(file)]
    for rule in json.loads(subprocess.check_output(parse))["rules"]:
        yield from branch_mutants(file.read_text(), rule)


def test(folder: Path) -> Fate:
    status = subprocess.run(["opa", "test", "--fail-on-empty", folder], check=False, capture_output=True).returncode
    # OPA exits with 1 for a policy that does not compile, and with 2 for a test that fails.
    fates: dict[int, Fate] = {0: "survived", 1: "unviable", 2: "caught"}
    return fates[status]


def run(paths: tuple[str, ...]) -> dict[str, Fate]:
    fates = {}
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(REPO / "policy", Path(scratch, "policy")))
        if test(copy) != "survived":
            raise SystemExit("`opa test policy` fails before any rule is changed")
        for file in sorted(copy.glob("*.rego")):
            if file.name.endswith("_test.rego") or not f"policy/{file.name}".startswith(paths):
                continue
            original, found = file.read_text(), list(mutants(file))
            for name, (_, mutated) in zip(numbered(name for name, _ in found), found, strict=True):
                file.write_text(mutated)
                fate = test(copy)
                if fate == "unviable" and name.startswith("switch off"):
                    raise SystemExit(f"policy/{file.name} does not compile if we {name}")
                fates[f"policy/{file.name}: {name}"] = fate
            file.write_text(original)
    return fates
