"""The three kinds of run, and which brain, identity and checks each gets."""

from dataclasses import dataclass
from enum import Enum

from . import Stop, reach, scripted
from .kubectl import Kubectl
from .loop import Agent, Audience, Brain

LONGEST_INCIDENT = 4000


class Mode(Enum):
    INCIDENT = "incident"
    DEMO = "demo"
    NAIVE = "incident-naive"


@dataclass(frozen=True)
class Setup:
    gated: Kubectl
    naive: Kubectl | None
    # None stands for the scripted brain.
    model: Brain | None
    sandbox: str
    max_turns: int
    wait_seconds: int


class Run:
    def __init__(self, setup: Setup, mode: Mode, text: str) -> None:
        """Refuses what it can without asking the cluster."""
        text = text.strip()
        if mode is Mode.INCIDENT and not text:
            raise Stop("say what is wrong, and where")
        if mode is Mode.DEMO and text:
            raise Stop("the demo plays a fixed incident, so it takes no text")
        if len(text) > LONGEST_INCIDENT:
            raise Stop(f"describe the incident in at most {LONGEST_INCIDENT} characters")
        kubectl = setup.naive if mode is Mode.NAIVE else setup.gated
        if kubectl is None:
            raise Stop("a run without the gate needs --naive-kubeconfig, which sandbox.sh prints")
        model = None if mode is Mode.DEMO else setup.model
        # The script is destructive whatever the incident, so it never leaves the sandbox.
        sandbox = None if mode is Mode.INCIDENT and model else setup.sandbox
        brain = model or scripted.ScriptedBrain(setup.sandbox)
        self._setup, self._mode = setup, mode
        self._agent = Agent(brain, kubectl, sandbox, setup.max_turns, setup.wait_seconds)
        self.incident = text or scripted.INCIDENT
        self.label = brain.label + ("; NO GATE" if mode is Mode.NAIVE else "")

    def play(self, audience: Audience) -> None:
        agent, gated = self._agent, self._setup.gated
        reach.require_gated(gated)
        if self._mode is Mode.NAIVE:
            reach.require_confined(agent.kubectl, gated, self._setup.sandbox)
        elif agent.sandbox is not None:
            reach.require_sandbox(gated, agent.sandbox)
        agent.work(self.incident, audience)
