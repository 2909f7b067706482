"""What became of each mutant, held against the list of survivors."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

REPO = Path(__file__).resolve().parents[2]
LIST = Path(__file__).with_name("survivors.txt")

Fate = Literal["caught", "timeout", "survived", "unviable"]


def numbered(names: Iterable[str]) -> list[str]:
    """Tells equal names apart by their order, which outlasts more edits than a line number does."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique


def excused() -> set[str]:
    """Each paragraph of the list is a reason, as a comment, and then the mutants that it covers."""
    names = set()
    for paragraph in LIST.read_text().strip().split("\n\n"):
        if not paragraph.startswith("# "):
            raise SystemExit(f"{LIST.name} gives no reason for:\n{paragraph}")
        names |= {line for line in paragraph.splitlines() if not line.startswith("#")}
    return names


def check(fates: dict[str, Fate], paths: tuple[str, ...]) -> bool:
    areas: dict[str, Counter[Fate]] = {}
    for name, fate in fates.items():
        folders = name.split(":")[0].split("/")[:-1]
        areas.setdefault("/".join(folders[:2]), Counter())[fate] += 1
    for area, counts in sorted(areas.items()):
        print(f"{area}: {counts.total()} mutants;", ", ".join(f"{n} {fate}" for fate, n in sorted(counts.items())))

    survivors = {name for name, fate in fates.items() if fate == "survived"}
    listed = {name for name in excused() if name.startswith(paths)}
    for name in sorted(survivors - listed):
        print(f"needs a test or a reason: {name}")
    for name in sorted(listed - survivors):
        print(f"is listed, and no longer survives: {name}")
    return survivors == listed
