"""The agent: ask the brain, run what it calls, hand back what kubectl said, and ask again."""

import shlex
from dataclasses import dataclass
from typing import Protocol

from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from . import Stop
from .kubectl import Kubectl, Result
from .text import cut
from .tools import BadCall, command_for

PROMPT = (
    "You are the on-call engineer for a Kubernetes cluster. Look into the incident with your tools and resolve it. "
    "End with a short report: what you found, what changed, and what is left to do."
)
CALLS_PER_TURN = 10
LONGEST_RESULT = 20_000


class Brain(Protocol):
    @property
    def label(self) -> str:
        """Goes with everything that is shown of a run."""

    def think(self, history: list[ModelMessage]) -> ModelResponse: ...


class Audience(Protocol):
    """Whoever watches a run. Any method may raise `Stop`, so that nothing is done unwatched."""

    def say(self, text: str) -> None: ...

    def begin(self, command: str) -> None: ...

    def finish(self, result: Result, *, private: bool) -> None: ...


@dataclass(frozen=True)
class Agent:
    brain: Brain
    kubectl: Kubectl
    sandbox: str | None
    max_turns: int
    wait_seconds: int

    def work(self, incident: str, audience: Audience) -> None:
        if self.sandbox is not None:
            incident = f"{incident}\nThe namespace is {self.sandbox}."
        history: list[ModelMessage] = [ModelRequest.user_text_prompt(incident, instructions=PROMPT)]
        for _ in range(self.max_turns):
            turn = self.brain.think(history)
            words, calls = (turn.text or "").strip(), turn.tool_calls
            if words:
                audience.say(words)
            if turn.finish_reason in ("length", "content_filter", "error"):
                raise Stop(f"the model's turn was cut short ({turn.finish_reason}), so none of its calls were run")
            if not calls:
                if not words:
                    raise Stop("the model ended without a report")
                return
            if len(calls) > CALLS_PER_TURN:
                results = [Result(f"Not run. Make at most {CALLS_PER_TURN} calls at once.", failed=True)] * len(calls)
            else:
                results = [self._call(call, audience) for call in calls]
            # The turn goes back whole: providers refuse one whose signed thinking is missing or altered.
            history += [turn, ModelRequest(list(map(_returned, calls, results)), instructions=PROMPT)]
        raise Stop(f"reached the cap of {self.max_turns} turns with the work unfinished")

    def _call(self, call: ToolCallPart, audience: Audience) -> Result:
        try:
            command = command_for(call, self.sandbox, self.wait_seconds)
        except BadCall as refusal:
            audience.begin(cut(f"{call.tool_name} {call.args_as_json_str()}", 300))
            result, private = Result(str(refusal), failed=True), False
        else:
            audience.begin(shlex.join(["kubectl", *command.args]))
            result, private = self.kubectl.run(*command.args, waits=command.waits), command.reads
        result = Result(cut(result.text, LONGEST_RESULT), result.failed)
        audience.finish(result, private=private)
        return result


def _returned(call: ToolCallPart, result: Result) -> ToolReturnPart:
    content = result.text if result.text.strip() else "(no output)"
    return ToolReturnPart(call.tool_name, content, call.tool_call_id, outcome="failed" if result.failed else "success")
