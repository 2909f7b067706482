"""The slash commands, over Socket Mode."""

import logging
import os
import threading
from typing import Any

from slack_bolt import Ack, App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from . import Stop
from .runs import Mode, Run, Setup
from .slack_thread import SlackThread, asking_slack, literal, require_internal
from .text import visible

NOT_A_MEMBER = ("deleted", "is_bot", "is_app_user", "is_restricted", "is_ultra_restricted", "is_stranger")

log = logging.getLogger(__name__)


class Commands:
    def __init__(self, setup: Setup, people: frozenset[str], client: WebClient) -> None:
        self._setup, self._people, self._client = setup, people, client
        with asking_slack("sign in with SLACK_BOT_TOKEN"):
            self._team = client.auth_test()["team_id"]
        # Runs share an identity, and so its budget, and the one sandbox.
        self._busy = threading.Lock()

    def handle(self, ack: Ack, command: dict[str, Any]) -> None:
        user, channel = command["user_id"], command["channel_id"]
        try:
            self._require_listed(user)
            require_internal(self._client, channel)
            run = Run(self._setup, Mode(command["command"].removeprefix("/")), command.get("text", ""))
            if not self._busy.acquire(blocking=False):
                raise Stop("another run is under way")
        except Stop as refusal:
            log.info("refused %s from %s: %s", command["command"], user, refusal)
            ack(text="Not started.", blocks=[literal(f"Not started: {refusal}")])
            return
        log.info("started %s for %s in %s", command["command"], user, channel)
        # A daemon, so that stopping the process stops the agent.
        threading.Thread(target=self._play, args=(run, user, channel), daemon=True).start()
        ack()

    def _require_listed(self, user: str) -> None:
        if user not in self._people:
            raise Stop("you are not among the people who may start this agent")
        with asking_slack("check who you are"):
            found = self._client.users_info(user=user)["user"]
        if found.get("team_id") != self._team or any(found.get(flag) for flag in NOT_A_MEMBER):
            raise Stop("only full members of this workspace may start this agent")

    def _play(self, run: Run, user: str, channel: str) -> None:
        thread = SlackThread(self._client, channel, run.label)
        try:
            thread.open(user, run.incident)
            run.play(thread)
        except Stop as stop:
            _report(thread, str(stop))
        except Exception:
            log.exception("the run failed")
            _report(thread, "an unexpected error; see the agent's log")
        finally:
            self._busy.release()


def _report(thread: SlackThread, why: str) -> None:
    log.warning("stopped: %s", visible(why))
    try:
        thread.stopped(why)
    except Stop as stop:
        log.warning("could not say so in Slack: %s", stop)


def _token(variable: str, prefix: str) -> str:
    # Bolt would find it there too, and warn.
    token = os.environ.pop(variable, "").strip()
    if not token.startswith(prefix):
        raise Stop(f"{variable} must hold a token that starts with {prefix}")
    return token


def serve(setup: Setup, people: frozenset[str]) -> None:
    bot_token, app_token = _token("SLACK_BOT_TOKEN", "xoxb-"), _token("SLACK_APP_TOKEN", "xapp-")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    client = WebClient(bot_token, base_url=os.environ.get("SLACK_API_URL", "").strip() or WebClient.BASE_URL)
    client.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=3))
    commands = Commands(setup, people, client)
    app = App(client=client)
    for mode in Mode:
        app.command(f"/{mode.value}")(commands.handle)
    with asking_slack("connect with SLACK_APP_TOKEN"):
        SocketModeHandler(app, app_token).start()  # type: ignore[no-untyped-call]
