package blastgate.standing_test

import data.blastgate.fixtures_test as t

allow(fields) := t.rules([object.union({"verdict": "allow"}, fields)])

test_every_field_must_match[field] if {
	some field, [hit, miss] in {
		"verbs": ["restart", "scale"],
		"kinds": ["deployment", "statefulset"],
		"namespaces": ["pro*", "dev"],
		"names": ["api", "api-*"],
		"agents": ["*:agents:sre", "*:agents:coder"],
	}
	t.decide({}, allow({field: [miss, hit]})).verdict == "allow"
	t.decide({}, allow({field: [miss]})).verdict == t.ask
	t.decide({}, t.rules([{"verdict": "deny", field: [hit]}])).verdict == "deny"
	t.decide({}, t.rules([{"verdict": "deny", field: [miss]}])).verdict == t.ask
}

test_a_rule_gives_its_reason_or_a_plain_one[verdict] if {
	some verdict, plain in {
		"allow": "A standing rule allows it.",
		"require_approval": "A standing rule asks for approval.",
		"deny": "A standing rule denies it.",
	}
	dev := {"blastRadius": {"protection": "Unprotected"}}
	t.decide(dev, t.rules([{"verdict": verdict}])) == {"verdict": verdict, "reasons": [plain]}
	t.decide(dev, t.rules([{"verdict": verdict, "reason": "Ours."}])).reasons == ["Ours."]
}

test_a_rule_holds_for_a_target_without_name_or_kind if {
	bare := {"actor": null, "action": {"target": null}}
	t.decide(bare, t.rules([{"verdict": "deny"}])).verdict == "deny"
}

test_the_strictest_rule_wins if {
	t.row({}, t.rules([{"verdict": "allow"}, {"verdict": t.ask}])) == [t.ask, t.ask, t.ask]
	t.row({}, t.rules([{"verdict": "allow"}, {"verdict": "deny"}])) == ["deny", "deny", "deny"]
}

test_a_rule_that_asks_allows_nothing_and_asks_only_about_what_it_names if {
	t.decide({}, t.rules([{"verdict": t.ask, "reason": "Ours."}])).reasons == [
		"Changes to anything protected need approval.",
		"Ours.",
	]
	t.row({}, t.rules([{"verdict": t.ask, "verbs": ["scale"]}])) == [t.ask, t.ask, "allow"]
}

test_tightening_needs_one_scope_and_allowing_needs_all if {
	wide := {"blastRadius": {"scopes": ["billing"]}}
	t.decide(wide, t.rules([{"verdict": "deny", "namespaces": ["billing"]}])).verdict == "deny"
	t.decide(wide, allow({"namespaces": ["prod"]})).verdict == t.ask
	t.decide(wide, allow({"namespaces": ["billing"]})).verdict == t.ask
	t.decide(wide, allow({"namespaces": ["prod", "billing"]})).verdict == "allow"
}

test_an_allow_rule_lifts_a_finding_only_by_name[code] if {
	some code in ["breaks-disruption-budget", "borrows-rights", "unknown-radius"]
	t.row(t.found(code), allow({"despite": ["irreversible"]})) == [t.ask, t.ask, t.ask]
	t.row(t.found(code), allow({"despite": [code]})) == ["allow", "allow", "allow"]
	t.row(t.found(code), allow({"despite": [code], "verbs": ["scale"]})) == [t.ask, t.ask, t.ask]
}

test_an_allow_rule_never_lifts_a_deny if {
	lenient := allow({"despite": ["irreversible", "deletes-running-workload", "tampers-with-gate"]})
	t.row({"reversibility": "Irreversible"}, lenient) == ["deny", "allow", "allow"]
	t.row({"reversibility": "Irreversible"}, allow({})) == ["deny", t.ask, t.ask]
	t.row(t.found("deletes-running-workload"), allow({})) == ["deny", t.ask, "allow"]
	t.row(t.found("deletes-running-workload"), lenient) == ["deny", "allow", "allow"]
	t.row(t.found("tampers-with-gate"), lenient) == ["deny", "deny", "deny"]
}

test_an_allow_rule_holds_up_to_its_own_pod_limit if {
	t.row(t.pods(26), allow({})) == [t.ask, t.ask, t.ask]
	t.row(t.pods(100), allow({"maxPods": 100})) == ["allow", "allow", "allow"]
	t.row(t.pods(101), allow({"maxPods": 100})) == [t.ask, t.ask, t.ask]
	t.row(t.pods(6), allow({"maxPods": 5})) == [t.ask, t.ask, "allow"]
	t.row({"affected": {"count": 6, "unit": "files"}}, allow({"maxPods": 5})) == ["allow", "allow", "allow"]
}

test_a_lower_bound_is_not_within_a_pod_limit if {
	t.row({"affected": {"unknown": true}}, allow({"maxPods": 100})) == [t.ask, t.ask, "allow"]
}

teams := {"approvers": [
	{"namespaces": ["prod"], "users": ["bo"], "groups": ["web"]},
	{"namespaces": ["prod", "bill*"], "users": ["al", "bo"], "groups": []},
]}

test_approvers_must_cover_every_scope if {
	t.decide({}, teams).approvers == {"users": ["al", "bo"], "groups": ["web"]}
	t.decide({"blastRadius": {"scopes": ["billing"]}}, teams).approvers == {"users": ["al", "bo"], "groups": []}
	not t.decide({"blastRadius": {"scopes": ["search"]}}, teams).approvers
}
