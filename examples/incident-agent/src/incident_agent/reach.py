"""Checks, before each run, that an identity can reach what it should and no more."""

from itertools import product
from typing import Any

from . import Stop
from .kubectl import Kubectl

SANDBOX_LABEL = "blastgate.io/demo-sandbox"
# What Kubernetes gives every service account, as (group, resource) and verbs.
EVERYONES = {
    ("authentication.k8s.io", "selfsubjectreviews"): {"create"},
    ("authorization.k8s.io", "selfsubjectaccessreviews"): {"create"},
    ("authorization.k8s.io", "selfsubjectrulesreviews"): {"create"},
    ("certificates.k8s.io", "clustertrustbundles"): {"get", "list", "watch"},
}
# The Role in sandbox.sh. More, such as tokens or a namespace's labels, could lead out of the sandbox.
IN_SANDBOX = {
    **EVERYONES,
    **{("", resource): {"get", "list"} for resource in ("events", "pods/log")},
    **{("", resource): {"get", "list", "watch", "delete"} for resource in ("namespaces", "pods", "services")},
    ("apps", "replicasets"): {"get", "list"},
    **{("apps", name): {"get", "list", "watch", "patch", "delete"} for name in ("deployments", "deployments/scale")},
}


def require_gated(kubectl: Kubectl) -> None:
    """The chart lets agents and approvers patch a parked request, and only approvers approve it."""
    verbs = ("patch", "approve", "approve-assigned")
    asked = [{"group": "blastgate.io", "resource": "pendingapprovals", "verb": verb} for verb in verbs]
    patch, *approve = kubectl.review("SelfSubjectAccessReview", [{"resourceAttributes": each} for each in asked])
    if any(answer["allowed"] for answer in approve):
        raise Stop("--kubeconfig may approve requests, as no agent should; make one with `blastgate kubeconfig`")
    if not patch["allowed"]:
        raise Stop("--kubeconfig is not an agent's, or the gate is not installed; see `blastgate kubeconfig`")


def require_sandbox(kubectl: Kubectl, sandbox: str) -> str:
    """Returns the namespace's uid."""
    found = kubectl.json(f"find the sandbox {sandbox}, which sandbox.sh builds", "get", f"namespace/{sandbox}")
    if found["metadata"].get("labels", {}).get(SANDBOX_LABEL) != "true":
        raise Stop(f"the namespace {sandbox} is not a sandbox: it lacks the label {SANDBOX_LABEL}=true")
    if found["status"]["phase"] != "Active":
        raise Stop(f"the sandbox {sandbox} is being deleted; sandbox.sh builds it again")
    return str(found["metadata"]["uid"])


def require_confined(naive: Kubectl, gated: Kubectl, sandbox: str) -> None:
    """`naive` may not even list the other namespaces, so `gated` does that."""
    if require_sandbox(gated, sandbox) != require_sandbox(naive, sandbox):
        raise Stop("--kubeconfig and --naive-kubeconfig are for different clusters")
    listed = gated.json("list the namespaces that must be out of reach", "get", "namespaces")
    namespaces = [item["metadata"]["name"] for item in listed["items"]]
    reviews = naive.review("SelfSubjectRulesReview", [{"namespace": name} for name in namespaces])
    for namespace, review in zip(namespaces, reviews, strict=True):
        if excess := excess_right(review, IN_SANDBOX if namespace == sandbox else EVERYONES):
            raise Stop(f"--naive-kubeconfig is not confined to the sandbox: in {namespace} it {excess}")


def excess_right(review: Any, allowed: dict[tuple[str, str], set[str]]) -> str | None:
    if review["incomplete"]:
        return "has rights that the API server cannot list"
    for rule in review["resourceRules"] or []:
        for group, resource, verb in product(rule["apiGroups"], rule["resources"], rule["verbs"]):
            if verb not in allowed.get((group, resource), ()):
                return f"may {verb} {resource}"
    return None
