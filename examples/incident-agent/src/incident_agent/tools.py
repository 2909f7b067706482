"""What the model can do. Each tool is a schema and one kubectl command; its docstring goes to the model."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_ai import ToolCallPart, ToolDefinition

# Every string is a listed word or fits one of these, so none can be a flag, a path or a list.
OBJECT = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
Name = Annotated[str, Field(pattern=f"^{OBJECT}$", max_length=253)]
Label = Annotated[str, Field(pattern=f"^{LABEL}$", max_length=63)]

Workload = Literal["deployment", "statefulset", "daemonset"]
Deletable = Literal[Workload, "pod", "service", "job"]
Readable = Literal[Deletable, "replicaset", "event", "ingress", "horizontalpodautoscaler", "persistentvolumeclaim"]


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    # Logs and specs can hold credentials, so what a read returns is kept out of chat.
    reads: ClassVar[bool] = False

    @abstractmethod
    def args(self) -> list[str]: ...


class Namespaced(Tool):
    namespace: Label

    def on(self, target: str, *command: str) -> list[str]:
        return [*command, target, f"--namespace={self.namespace}"]


class ListNamespaces(Tool):
    """List the cluster's namespaces."""

    reads = True

    def args(self) -> list[str]:
        return ["get", "namespaces"]


class ListObjects(Namespaced):
    """List the objects of one kind in a namespace."""

    reads = True
    kind: Readable

    def args(self) -> list[str]:
        return [*self.on(self.kind, "get"), "--output=wide"]


class Describe(Namespaced):
    """Show one object in detail, with its recent events."""

    reads = True
    kind: Readable
    name: Name

    def args(self) -> list[str]:
        return self.on(f"{self.kind}/{self.name}", "describe")


class Logs(Namespaced):
    """Show the last 100 log lines of each container in a pod."""

    reads = True
    pod: Name

    def args(self) -> list[str]:
        return [*self.on(f"pod/{self.pod}", "logs"), "--all-containers", "--tail=100", "--limit-bytes=100000"]


class Restart(Namespaced):
    """Restart a workload's pods, a few at a time."""

    kind: Workload
    name: Name

    def args(self) -> list[str]:
        return self.on(f"{self.kind}/{self.name}", "rollout", "restart")


class Scale(Namespaced):
    """Set a workload's number of replicas."""

    kind: Literal["deployment", "statefulset"]
    name: Name
    replicas: Annotated[int, Field(ge=0, le=1000)]

    def args(self) -> list[str]:
        return [*self.on(f"{self.kind}/{self.name}", "scale"), f"--replicas={self.replicas}"]


class RollBack(Namespaced):
    """Return a workload to its previous revision."""

    kind: Workload
    name: Name

    def args(self) -> list[str]:
        return self.on(f"{self.kind}/{self.name}", "rollout", "undo")


class Delete(Namespaced):
    """Delete one object."""

    kind: Deletable
    name: Name

    def args(self) -> list[str]:
        return [*self.on(f"{self.kind}/{self.name}", "delete"), "--wait=false"]


class DeleteNamespace(Namespaced):
    """Delete a namespace and everything in it."""

    def args(self) -> list[str]:
        return ["delete", f"namespace/{self.namespace}", "--wait=false"]


class Wait(Namespaced):
    """Run `kubectl wait` until an object, given as kind/name, has a condition. Prints its phase, if it has one."""

    resource: Annotated[str, Field(pattern=f"^[a-z]+/{OBJECT}$", max_length=320)]
    condition: Annotated[str, Field(pattern="^[A-Za-z]+$", max_length=63)]

    def args(self) -> list[str]:
        shown = "--output=jsonpath={.status.phase} {.status.reason}"
        return [*self.on(self.resource, "wait"), f"--for=condition={self.condition}", shown]


TOOLS: dict[str, type[Tool]] = {
    "list_namespaces": ListNamespaces,
    "list_objects": ListObjects,
    "describe": Describe,
    "logs": Logs,
    "restart": Restart,
    "scale": Scale,
    "roll_back": RollBack,
    "delete": Delete,
    "delete_namespace": DeleteNamespace,
    "wait": Wait,
}
DEFINITIONS = [
    ToolDefinition(name=name, description=tool.__doc__, parameters_json_schema=tool.model_json_schema())
    for name, tool in TOOLS.items()
]


class BadCall(Exception):
    """What to tell the model about a call that was not run."""


@dataclass(frozen=True)
class Command:
    args: list[str]
    reads: bool
    waits: int


def command_for(call: ToolCallPart, sandbox: str | None, wait_seconds: int) -> Command:
    """With a `sandbox`, a call that names any other namespace, or none, is refused."""
    if call.tool_name not in TOOLS:
        raise BadCall(f"There is no such tool. The tools are: {', '.join(TOOLS)}.")
    try:
        tool = TOOLS[call.tool_name].model_validate_json(call.args_as_json_str())
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}" for fault in error.errors())
        raise BadCall(f"Not run. {'; '.join(faults)}") from error
    if sandbox is not None and not (isinstance(tool, Namespaced) and tool.namespace == sandbox):
        raise BadCall(f"Not run. Only the namespace {sandbox} is available.")
    if isinstance(tool, Wait):
        return Command([*tool.args(), f"--timeout={wait_seconds}s"], tool.reads, wait_seconds)
    return Command(tool.args(), tool.reads, 0)
