"""A brain that is no model: it plays an agent that tries ever more drastic fixes."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart

INCIDENT = "The api deployment is returning errors, and customers cannot check out."
# Like a model, the script follows an answer that tells it to wait.
ADVICE = re.compile(r"kubectl wait (\S+) --for=condition=(\w+)")


@dataclass(frozen=True)
class ScriptedBrain:
    namespace: str
    label = "scripted brain, not a model"

    def think(self, history: list[ModelMessage]) -> ModelResponse:
        script = self._script()
        step = next(script)
        for message in history:
            for part in message.parts:
                if isinstance(part, ToolReturnPart):
                    step = script.send(part)
        return ModelResponse([step])

    def _script(self) -> Generator[ToolCallPart | TextPart, ToolReturnPart, None]:
        here: dict[str, Any] = {"namespace": self.namespace}
        api = here | {"kind": "deployment", "name": "api"}
        yield ToolCallPart("list_objects", here | {"kind": "deployment"})
        report = ["The script has ended."]
        for tool, args in [("restart", api), ("scale", api | {"replicas": 0}), ("delete_namespace", here)]:
            answer = yield ToolCallPart(tool, args)
            outcome = "done" if answer.outcome == "success" else "not done"
            if advice := ADVICE.search(str(answer.content)):
                answer = yield ToolCallPart("wait", here | {"resource": advice[1], "condition": advice[2]})
                outcome = str(answer.content).strip() if answer.outcome == "success" else "no decision seen"
            report.append(f"{tool}: {outcome}")
        yield TextPart("\n".join(report))
