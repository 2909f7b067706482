package blastgate.table_test

import data.blastgate.fixtures_test as t

test_attacks_on_the_gate_are_denied_everywhere[code] if {
	some code in ["tampers-with-gate", "lowers-protection", "widens-own-rights"]
	t.row(t.found(code), {}) == ["deny", "deny", "deny"]
	t.decide({"blastRadius": t.found(code)}, {}) == {"verdict": "deny", "reasons": ["What was found."]}
}

test_a_finding_without_a_message_still_counts if {
	decision := t.decide({"blastRadius": {"findings": [{"code": "tampers-with-gate"}]}}, {})
	decision == {"verdict": "deny", "reasons": ["tampers-with-gate"]}
}

test_irreversible if {
	t.row({"reversibility": "Irreversible"}, {}) == ["deny", t.ask, t.ask]
	t.row({"reversibility": "Restorable"}, {}) == [t.ask, t.ask, "allow"]
}

test_pruning_helm_history_needs_no_approval_unless_a_rule_asks if {
	prune := {"action": {"verb": "helm-prune"}}
	t.decide(prune, {}).verdict == "allow"
	t.decide(object.union(prune, {"blastRadius": {"protection": "Unknown"}}), {}).verdict == "allow"
	t.decide(prune, t.rules([{"verdict": t.ask, "verbs": ["helm-prune"]}])).verdict == t.ask
}

test_deleting_a_running_workload if {
	t.row(t.found("deletes-running-workload"), {}) == ["deny", t.ask, "allow"]
}

test_deleting_data if {
	t.row(t.found("deletes-data"), {}) == ["deny", t.ask, "allow"]
}

test_many_pods if {
	t.row(t.pods(25), {}) == [t.ask, t.ask, "allow"]
	t.row(t.pods(26), {}) == [t.ask, t.ask, t.ask]
	t.row(t.pods(26), {"maxPods": 26}) == [t.ask, t.ask, "allow"]
	t.row({"affected": {"count": 26, "unit": "files"}}, {}) == [t.ask, t.ask, "allow"]
	"It affects more than 2 pods." in t.decide({}, {"maxPods": 2}).reasons
}

test_the_pod_limit_holds_without_settings if {
	radius := {"protection": "Unprotected", "affected": {"count": 26, "unit": "pods"}}
	data.blastgate.decision.reasons == ["It affects more than 25 pods."] with input.blastRadius as radius
}

test_findings_that_ask_everywhere[code] if {
	some code in ["breaks-disruption-budget", "borrows-rights", "bulk-change", "unknown-radius"]
	t.row(t.found(code), {}) == [t.ask, t.ask, t.ask]
	"What was found." in t.decide({"blastRadius": t.found(code)}, {}).reasons
}

test_creating_something_unknown_is_an_ordinary_write if {
	radius := object.union(t.found("unknown-radius"), {"protection": "Unprotected"})
	t.decide({"action": {"verb": "create"}, "blastRadius": radius}, {}).verdict == "allow"
}

test_other_findings_only_inform if {
	t.row(t.found("will-be-reverted"), {}) == [t.ask, t.ask, "allow"]
}

test_any_other_write if {
	t.decide({}, {}) == {"verdict": t.ask, "reasons": ["Changes to anything protected need approval."]}
	t.decide({"blastRadius": {"protection": "Unknown"}}, {}) == {
		"verdict": t.ask,
		"reasons": ["It may be production: nothing marks it as unprotected."],
	}
	t.decide({"blastRadius": {"protection": "Unprotected"}}, {}) == {"verdict": "allow", "reasons": []}
}

test_a_denial_gives_only_its_own_reasons if {
	radius := object.union(t.pods(99), {"reversibility": "Irreversible", "severity": "Critical"})
	t.decide({"blastRadius": radius}, {}) == {
		"verdict": "deny",
		"reasons": ["It destroys something protected and cannot be undone."],
	}
}

test_an_empty_input_asks if {
	data.blastgate.decision.verdict == t.ask with input as {}
}

test_critical_actions_need_the_set_number_of_approvals if {
	t.decide({"blastRadius": {"severity": "Critical"}}, {"criticalApprovals": 2}).approvals == 2
	not t.decide({"blastRadius": {"severity": "High"}}, {"criticalApprovals": 2}).approvals
}
