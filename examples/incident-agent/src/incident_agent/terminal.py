"""Shows a run in the terminal."""

from dataclasses import dataclass

from .kubectl import Result
from .text import visible


@dataclass(frozen=True)
class Terminal:
    label: str

    def say(self, text: str) -> None:
        self._print(">", text)

    def begin(self, command: str) -> None:
        self._print("$", command.replace("\n", " "))

    def finish(self, result: Result, *, private: bool) -> None:
        self._print("!" if result.failed else "|", result.text)

    def _print(self, mark: str, text: str) -> None:
        # Every line says where it is from, so that a model's words cannot pass for a command or its result.
        for line in visible(text.rstrip().expandtabs()).split("\n"):
            print(f"[{self.label}] {mark} {line}", flush=True)
