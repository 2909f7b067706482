"""These run the real kubectl, but only to read files."""

import json
import sys

import pytest

from incident_agent import Stop
from incident_agent.cli import main
from incident_agent.kubectl import Kubectl
from incident_agent.reach import EVERYONES, excess_right


def kubeconfig(path, server):
    path.parent.mkdir(exist_ok=True)
    cluster = {"name": "c", "cluster": {"server": server}}
    context = {"name": "c", "context": {"cluster": "c"}}
    path.write_text(json.dumps({"clusters": [cluster], "contexts": [context], "current-context": "c"}))
    return path


@pytest.fixture
def server(serve):
    return serve(lambda *_: (500, {}))


def test_the_kubeconfig_must_be_named(tmp_path, server, monkeypatch, capsys):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig(tmp_path / "own", server)))
    monkeypatch.setattr(sys, "argv", ["incident-agent", "demo"])
    with pytest.raises(SystemExit):
        main()
    assert "required: --kubeconfig" in capsys.readouterr().err


def test_the_default_kubeconfig_is_refused_under_any_name(tmp_path, server):
    (tmp_path / "link").symlink_to(kubeconfig(tmp_path / ".kube" / "config", server))
    with pytest.raises(Stop, match="your default kubeconfig"):
        Kubectl(tmp_path / "link")


def test_a_kubeconfig_without_a_server_falls_back_to_no_other(tmp_path, server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig(tmp_path / "own", server)))
    (tmp_path / "empty").touch()
    kubeconfig(tmp_path / "serverless", "")
    for name, cause in [("missing", "is not a file"), ("empty", "current-context"), ("serverless", "names no server")]:
        with pytest.raises(Stop, match=cause):
            Kubectl(tmp_path / name)


def test_rights_that_cannot_be_listed_count_as_too_many():
    assert excess_right({"incomplete": False, "resourceRules": None}, EVERYONES) is None
    assert "cannot list" in excess_right({"incomplete": True, "resourceRules": []}, EVERYONES)
