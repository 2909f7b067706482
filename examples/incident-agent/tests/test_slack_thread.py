import json

import pytest
from doubles import API, Cluster, Turns
from pydantic_ai import TextPart, ToolCallPart

from incident_agent import Stop, slack_thread
from incident_agent.loop import Agent
from incident_agent.slack_thread import NOT_INTERNAL, SlackThread, literal


class Client:
    def __init__(self):
        self.channel, self.sent = dict.fromkeys(NOT_INTERNAL, False), []

    def conversations_info(self, channel):
        return {"channel": self.channel}

    def chat_postMessage(self, **message):
        self.sent.append(message)
        return {"ts": "1.1"}

    chat_update = chat_postMessage


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(slack_thread, "SECONDS_BETWEEN_POSTS", 0)
    return Client()


def work(client, cluster, *turns):
    Agent(Turns(*turns), cluster, None, 5, 0).work("down", SlackThread(client, "C1", "test"))


def test_a_models_words_are_preformatted_text_and_nothing_else(client):
    work(client, Cluster(), [TextPart("<!channel> ``` <https://example.com|x>\u202e")])
    [message] = client.sent
    [quote] = message["blocks"][1]["elements"]
    assert quote["type"] == "rich_text_preformatted"
    assert quote["elements"] == [{"type": "text", "text": "<!channel> ``` <https://example.com|x>\\u202e"}]
    assert (message["text"], message["parse"]) == ("[test] says", "none")
    assert not message["unfurl_links"] and not message["unfurl_media"]


def test_a_flood_of_words_fits_a_few_messages(client):
    work(client, Cluster(), [TextPart("🔥" * 100_000)])
    assert len(client.sent) == 5
    assert all(len(json.dumps(message, ensure_ascii=False).encode()) < 8000 for message in client.sent)
    assert "more characters left out" in str(client.sent[-1])


def test_what_a_write_printed_is_posted_and_what_a_read_printed_is_not(client):
    work(client, Cluster(), [ToolCallPart("describe", API), ToolCallPart("restart", API)], [TextPart("Done.")])
    assert [literal("fine") in message["blocks"] for message in client.sent] == [False, False, False, True, False]


@pytest.mark.parametrize("value", [True, None])
def test_a_run_stops_before_its_next_command_once_the_channel_is_not_known_to_be_internal(client, value):
    class Sharing(Cluster):
        def run(self, *args, waits):
            client.channel["is_ext_shared"] = value
            return super().run(*args)

    cluster = Sharing()
    with pytest.raises(Stop, match="is_ext_shared is not false"):
        work(client, cluster, [ToolCallPart("describe", API), ToolCallPart("restart", API)])
    assert len(cluster.commands) == 1
