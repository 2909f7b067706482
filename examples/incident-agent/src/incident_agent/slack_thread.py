"""Shows a run in a Slack thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from . import Stop
from .kubectl import Result
from .text import cut, visible

NOT_INTERNAL = ("is_shared", "is_ext_shared", "is_pending_ext_shared", "is_org_shared", "is_im", "is_mpim")
# Each post is one call to conversations.info, which takes 50 a minute.
SECONDS_BETWEEN_POSTS = 1.3
# In characters, of up to four bytes each. Slack refuses messages from about 11 kB.
LONGEST_BLOCK = 1500
BLOCKS_PER_SPEECH = 5

Block = dict[str, Any]


@contextmanager
def asking_slack(purpose: str) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise Stop(f"cannot {purpose}: Slack answered {error.response.get('error')}") from error
    except OSError as error:
        raise Stop(f"cannot {purpose}: {error}") from error


def require_internal(client: WebClient, channel: str) -> None:
    with asking_slack("check this channel, which the app must be invited to"):
        found = client.conversations_info(channel=channel)["channel"]
    for flag in NOT_INTERNAL:
        if found.get(flag) is not False:
            raise Stop(f"the agent works in internal channels only, and here {flag} is not false")
    if found.get("is_member") is False:
        raise Stop("invite the app to this channel first")


def literal(text: str) -> Block:
    """Slack parses no mention, link or markup in preformatted rich text."""
    element = {"type": "text", "text": cut(visible(text.rstrip().expandtabs()), LONGEST_BLOCK) or " "}
    return {"type": "rich_text", "elements": [{"type": "rich_text_preformatted", "elements": [element]}]}


def caption(text: str) -> Block:
    return {"type": "context", "elements": [{"type": "plain_text", "text": text, "emoji": False}]}


class SlackThread:
    def __init__(self, client: WebClient, channel: str, label: str) -> None:
        self._client, self._channel, self._label = client, channel, label
        self._root: str | None = None
        self._step = ("", "")
        self._next_post = 0.0

    def open(self, user: str, incident: str) -> None:
        by = [{"type": "text", "text": "Started by "}, {"type": "user", "user_id": user}]
        section = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": by}]}
        self._root = self._post("incident", section, literal(incident))

    def say(self, text: str) -> None:
        text = cut(visible(text.expandtabs()), LONGEST_BLOCK * BLOCKS_PER_SPEECH - 100)
        for start in range(0, len(text), LONGEST_BLOCK):
            self._post("says", literal(text[start : start + LONGEST_BLOCK]))

    def begin(self, command: str) -> None:
        self._step = (self._post("runs", literal(command)), command)

    def finish(self, result: Result, *, private: bool) -> None:
        ts, command = self._step
        output = caption("What it read is not posted.") if private else literal(result.text)
        message = self._message("tried" if result.failed else "ran", literal(command), output)
        with asking_slack("show a result"):
            self._client.chat_update(ts=ts, **message)

    def stopped(self, why: str) -> None:
        self._post("stopped", literal(why))

    def _message(self, verb: str, *blocks: Block) -> dict[str, Any]:
        # `text` is parsed, and shows in notifications, so it holds nothing of the model's.
        heading = f"[{self._label}] {verb}"
        return {"channel": self._channel, "text": heading, "blocks": [caption(heading), *blocks], "parse": "none"}

    def _post(self, verb: str, *blocks: Block) -> str:
        time.sleep(max(0.0, self._next_post - time.monotonic()))
        # A channel can be shared while a run is under way.
        require_internal(self._client, self._channel)
        with asking_slack("post"):
            posted = self._client.chat_postMessage(
                thread_ts=self._root, unfurl_links=False, unfurl_media=False, **self._message(verb, *blocks)
            )
        self._next_post = time.monotonic() + SECONDS_BETWEEN_POSTS
        return str(posted["ts"])
