# What is denied and what needs a person, strictest row first.
package blastgate

import data.blastgate.standing

# The gate has to stay in force for any other row to mean something.
deny contains explain(finding) if {
	some finding in input.blastRadius.findings
	finding.code in ["tampers-with-gate", "lowers-protection", "widens-own-rights"]
}

deny contains "It destroys something protected and cannot be undone." if {
	input.blastRadius.reversibility == "Irreversible"
	protected
}

deny contains "It deletes a protected workload that is running." if {
	protected
	some finding in input.blastRadius.findings
	finding.code == "deletes-running-workload"
}

deny contains "It deletes protected data." if {
	protected
	some finding in input.blastRadius.findings
	finding.code == "deletes-data"
}

deny contains standing.reason(rule, "A standing rule denies it.") if {
	some rule in data.settings.rules
	rule.verdict == "deny"
	standing.touches(rule)
}

ask contains "It cannot be undone." if {
	input.blastRadius.reversibility == "Irreversible"
	not standing.waives("irreversible")
}

ask contains explain(finding) if {
	some finding in input.blastRadius.findings
	needs_person(finding.code)
	not standing.waives(finding.code)
}

# `concat` runs inside the module; `sprintf` would call out to the host.
ask contains concat("", ["It affects more than ", format_int(max_pods, 10), " pods."]) if {
	input.blastRadius.affected.unit == "pods"
	input.blastRadius.affected.count > max_pods
	not standing.raises_pod_limit
}

ask contains "Changes to anything protected need approval." if {
	protected
	not standing.allows
	not prunes_history
}

ask contains "It may be production: nothing marks it as unprotected." if {
	not protected
	not unprotected
	not standing.allows
	not prunes_history
}

ask contains standing.reason(rule, "A standing rule asks for approval.") if {
	some rule in data.settings.rules
	rule.verdict == "require_approval"
	standing.touches(rule)
}

protected if input.blastRadius.protection == "Protected"

unprotected if input.blastRadius.protection == "Unprotected"

# Helm deletes its oldest record before an upgrade, and gives up if it cannot.
prunes_history if input.action.verb == "helm-prune"

default max_pods := 25

max_pods := data.settings.maxPods

needs_person("breaks-disruption-budget")

needs_person("borrows-rights")

needs_person("bulk-change")

needs_person("deletes-running-workload") if not unprotected

# A new object has nothing under it yet.
needs_person("unknown-radius") if not input.action.verb == "create"

# A finding without a message must still count.
explain(finding) := object.get(finding, "message", finding.code)
