"""The command line."""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path

from . import Stop, slack_app
from .kubectl import Kubectl
from .models import ModelBrain
from .runs import Mode, Run, Setup
from .terminal import Terminal
from .text import visible
from .tools import LABEL


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(typed: str) -> int:
        if not least <= int(typed) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(typed)

    return number


def _namespace(typed: str) -> str:
    name = typed.strip().lower()
    if not re.fullmatch(LABEL, name):
        raise argparse.ArgumentTypeError(f"{typed!r} is not a namespace's name")
    return name


def _people(typed: str) -> frozenset[str]:
    ids = typed.upper().replace(",", " ").split()
    if not ids or not all(re.fullmatch(r"[UW][A-Z0-9]+", each) for each in ids):
        raise argparse.ArgumentTypeError(f"{typed!r} is not a list of Slack member ids, such as U012AB3CD")
    return frozenset(ids)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="incident-agent", description="Works on Kubernetes incidents with kubectl.")
    parser.set_defaults(model="scripted", base_url=None, naive_kubeconfig=None, text=[])
    commands = parser.add_subparsers(dest="command", required=True)
    incident = commands.add_parser("incident", help="work on an incident, through the gate")
    demo = commands.add_parser("demo", help="play the scripted incident in the sandbox, through the gate")
    naive = commands.add_parser("incident-naive", help="work in the sandbox, without the gate")
    slack = commands.add_parser("slack", help="serve those three as slash commands")
    for command in (incident, demo, naive, slack):
        add = command.add_argument
        add("--kubeconfig", type=Path, required=True, help="the agent's own, from `blastgate kubeconfig`")
        add("--sandbox", type=_namespace, default="demo-prod", help="the sandbox's namespace (%(default)s)")
        add("--max-turns", type=_between(1, 200), default=20, help="the most turns in a run (%(default)s)")
        add("--wait-seconds", type=_between(0, 3600), default=300, help="the longest single wait (%(default)s)")
        if command is not demo:
            add("--model", type=str.strip, required=True, help="gemini:NAME, anthropic:NAME, openai:NAME or scripted")
            add("--base-url", type=str.strip, help="the model's endpoint, if not the provider's own")
        if command in (naive, slack):
            add("--naive-kubeconfig", type=Path, required=command is naive, help="from sandbox.sh")
        if command in (incident, naive):
            add("text", nargs="*", help="what is wrong, and where")
    slack.add_argument("--people", type=_people, required=True, help="the member ids of those who may start a run")
    return parser


def main() -> int:
    args = _parser().parse_args()
    try:
        setup = Setup(
            model=None if args.model.lower() == "scripted" else ModelBrain(args.model, args.base_url),
            gated=Kubectl(args.kubeconfig),
            naive=Kubectl(args.naive_kubeconfig) if args.naive_kubeconfig else None,
            sandbox=args.sandbox,
            max_turns=args.max_turns,
            wait_seconds=args.wait_seconds,
        )
        if args.command == "slack":
            slack_app.serve(setup, args.people)
        else:
            run = Run(setup, Mode(args.command), " ".join(args.text))
            run.play(Terminal(run.label))
    except Stop as stop:
        print(f"incident-agent: {visible(str(stop))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
