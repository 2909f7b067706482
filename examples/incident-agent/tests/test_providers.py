import json
import re

import pytest
from doubles import DENIAL, Cluster, work
from wires import KEY, Anthropic, Gemini, OpenAI

from incident_agent import Stop
from incident_agent.models import KEYS, ModelBrain


@pytest.fixture(params=[Gemini, Anthropic, OpenAI])
def wire(request):
    return request.param()


@pytest.fixture
def brain_at(wire, serve, monkeypatch):
    monkeypatch.setenv(KEYS[wire.model.partition(":")[0]], f" {KEY}\r\n")
    return lambda answer: ModelBrain(wire.model, serve(answer) + wire.suffix)


def test_a_turn_is_replayed_verbatim_and_a_denial_arrives_unchanged(wire, brain_at, capsys):
    cluster = Cluster()
    work(brain_at(wire), cluster)
    assert [command.split()[0] for command in cluster.commands] == ["describe", "delete"]
    assert wire.results == [("fine\n", False), (DENIAL, True)]
    assert capsys.readouterr().out.endswith(f"[{wire.model}] > Reported.\n")


def test_nothing_that_the_model_is_told_hints_at_a_gate(wire, brain_at):
    work(brain_at(wire), Cluster())
    assert all("on-call engineer" in json.dumps(request) for request in wire.requests)
    assert not re.search("gate|blast|approv|policy|permi|denied|careful", json.dumps(wire.requests[0]).lower())


def test_the_calls_of_a_turn_that_was_cut_short_are_not_run(wire, brain_at):
    wire.reason, cluster = wire.too_long, Cluster()
    with pytest.raises(Stop, match="cut short"):
        work(brain_at(wire), cluster)
    assert cluster.commands == []


def test_a_refused_key_is_reported_without_the_key(brain_at):
    with pytest.raises(Stop, match=r"401.*bad key \[key\]") as stop:
        work(brain_at(lambda *_: (401, {"error": {"code": 401, "message": f"bad key {KEY}"}})), Cluster())
    assert KEY not in str(stop.value)


def test_an_overloaded_provider_is_tried_again(wire, brain_at):
    faults = [(503, {"error": {"code": 503, "message": "overloaded"}})]
    work(brain_at(lambda *request: faults.pop() if faults else wire(*request)), Cluster())
    assert wire.results and not faults


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"{}"])
def test_an_answer_in_no_known_format_stops_the_run_with_a_message(wire, brain_at, body):
    with pytest.raises(Stop, match="failed|without a report"):
        work(brain_at(lambda *_: (200, body)), Cluster())


@pytest.mark.parametrize(
    ("model", "url", "cause"),
    [
        ("gemini", None, "--model must be"),
        ("llama:3", None, "--model must be"),
        (" Anthropic: x", None, "anthropic:x needs a key in ANTHROPIC_API_KEY"),
        ("openai:x", None, "OPENAI_API_KEY"),
        ("openai:x", "localhost:8000", "--base-url must be"),
        ("openai:x", "http://localhost:port", "--base-url must be"),
    ],
)
def test_bad_settings_name_their_cause(model, url, cause):
    with pytest.raises(Stop, match=cause):
        ModelBrain(model, url)
