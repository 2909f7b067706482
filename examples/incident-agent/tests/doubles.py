"""Stand-ins for the cluster and the model. The gate's own suite runs the agent with real kubectl."""

from pydantic_ai import ModelResponse

from incident_agent.kubectl import Result
from incident_agent.loop import Agent
from incident_agent.terminal import Terminal

API = {"namespace": "prod", "kind": "deployment", "name": "api"}
DENIAL = 'Error from server (DeniedByPolicy): "gate" denied the request:\nNot executed.\n  12 -> 0 <é>\n'


class Cluster:
    """Refuses every delete."""

    def __init__(self):
        self.commands = []

    def run(self, *args, waits=0):
        self.commands.append(" ".join(args))
        return Result(DENIAL, failed=True) if args[0] == "delete" else Result("fine\n", failed=False)


class Turns:
    label = "test"

    def __init__(self, *turns):
        self.turns = list(turns)

    def think(self, history):
        self.results = [part.content for part in history[-1].parts]
        return ModelResponse(self.turns.pop(0))


def work(brain, cluster, sandbox=None, max_turns=5):
    Agent(brain, cluster, sandbox, max_turns, wait_seconds=7).work("The api is down.", Terminal(brain.label))
