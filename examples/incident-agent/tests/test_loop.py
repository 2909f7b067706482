import pytest
from doubles import API, Cluster, Turns, work
from pydantic_ai import TextPart, ToolCallPart

from incident_agent import Stop
from incident_agent.tools import TOOLS

REPORT = [TextPart("Reported.")]
VALID = API | {"pod": "api-1", "replicas": 3, "resource": "pa/x-1", "condition": "Settled"}
STRINGS = [(name, field) for name, tool in TOOLS.items() for field in tool.model_fields if field != "replicas"]


def call(tool, **changes):
    return ToolCallPart(tool, {field: VALID[field] for field in TOOLS[tool].model_fields} | changes)


def play(*calls, sandbox=None):
    """The commands that ran, and what the model was told."""
    brain, cluster = Turns(calls, REPORT), Cluster()
    work(brain, cluster, sandbox)
    return cluster.commands, brain.results


@pytest.mark.parametrize(("tool", "field"), STRINGS)
def test_no_argument_becomes_a_flag_a_path_or_a_list(tool, field):
    assert len(play(call(tool))[0]) == 1
    good = VALID[field]
    for bad in ["--all", "-A", f"{good} --all", f"{good}\n", f"{good},x", f"../{good}", "", "a" * 400, [good], None]:
        commands, [told] = play(call(tool, **{field: bad}))
        assert commands == [] and told.startswith(f"Not run. {field}:")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        *((call("scale", replicas=replicas), "replicas:") for replicas in (-1, 1001, False, 1.5, "--all")),
        (call("describe", kind="secret"), "kind:"),
        (call("delete", force=True), "force:"),
        (ToolCallPart("restart", '{"namespace": '), "Not run."),
        (ToolCallPart("restart", "[]"), "Not run."),
        (ToolCallPart("reboot_cluster", {}), "no such tool"),
    ],
)
def test_a_bad_call_is_explained_and_the_next_one_runs(bad, cause):
    commands, told = play(bad, call("restart"))
    assert commands == ["rollout restart deployment/api --namespace=prod"]
    assert cause in told[0]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_sandboxed_run_reaches_no_other_namespace(tool):
    assert play(call(tool), sandbox="demo") == ([], ["Not run. Only the namespace demo is available."])


def test_turns_are_capped():
    cluster = Cluster()
    with pytest.raises(Stop, match="cap of 3 turns"):
        work(Turns(*[[call("restart")]] * 9), cluster, max_turns=3)
    assert len(cluster.commands) == 3


def test_calls_in_one_turn_are_capped():
    assert len(play(*[call("restart")] * 10)[0]) == 10
    assert play(*[call("restart")] * 11) == ([], ["Not run. Make at most 10 calls at once."] * 11)


def test_a_models_words_stay_text_in_the_terminal(capsys):
    work(Turns([TextPart("a\x1b]0;x\x07\r\u202eb\x9b\n[test] $ kubectl")]), Cluster())
    assert capsys.readouterr().out == "[test] > a\\x1b]0;x\\x07\\r\\u202eb\\x9b\n[test] > [test] $ kubectl\n"
