# A Prometheus rule file. With prometheusRule.enabled, the chart installs it for the operator.
groups:
  - name: blastgate
    rules:
      - alert: BlastgateWebhookDown
        # A replica that has not finished its first list serves metrics, but no reviews.
        expr: absent(blastgate_indexed_objects > 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No blastgate webhook is ready, so every write by an agent is refused
          description: People and controllers are not affected. See "The gate is down" in the runbook.
      - alert: BlastgateWebhookUnreachable
        expr: >-
          sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]blastgate[.]io", error_type="calling_webhook_error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server cannot call the blastgate webhook
          description: Look at firewalls and network policies, then run `blastgate doctor`.
      - alert: BlastgateCannotRecord
        expr: sum(rate(blastgate_reviews_total{result="error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: blastgate is refusing writes that it cannot check or record
          description: The webhook's log names the cause.
      - alert: BlastgateControllerDown
        expr: absent(blastgate_journal_seq)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The blastgate controller is down, so approved requests do not run
          description: Admission goes on, and its records wait in the cluster.
      - alert: BlastgateLedgerBehind
        expr: blastgate_journal_healthy == 0 or blastgate_journal_lag_seconds > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: blastgate cannot write its ledger file
          description: Nothing is lost, but nothing is pruned from etcd either. The volume may be full.
      - alert: BlastgateLedgerGap
        # The gap is usually found at start, so the counter is never seen at zero.
        expr: blastgate_journal_gaps_total > 0
        labels: {severity: critical}
        annotations:
          summary: The blastgate ledger file was found shorter than its anchor
          description: Something removed lines. `blastgate ledger verify` says where.
      - alert: BlastgateAgentCanBypass
        expr: blastgate_agent_bypass_rights > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An agent has a right that gets round blastgate: {{ $labels.risk }}"
          description: "`blastgate doctor` names the binding."
      - alert: BlastgatePolicyRefused
        expr: max(blastgate_policy_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: blastgate refused a new policy, and the last good one is in force
          description: "`blastgate doctor` names the cause."
      - alert: BlastgateCertificateExpiring
        # It is renewed with 30 days left. The gauge is zero where the certificate is not the gate's own.
        expr: min(blastgate_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: blastgate has not renewed its certificate, which expires within 14 days
          description: The webhook's log names the cause.
      - alert: BlastgateRunStopped
        expr: increase(blastgate_stopped_runs_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An agent's run was stopped at a cap
          description: "`blastgate runs` shows what it touched, and `blastgate undo --run ID` takes that back."
      - alert: BlastgateSpikeFrozen
        expr: blastgate_spike{action="frozen"} == 1
        labels: {severity: critical}
        annotations:
          summary: "blastgate froze {{ $labels.agent }} after a spike in changes"
          description: >-
            Release: {{ $labels.agent_release }}. `kubectl get freezes` has the figures,
            and `blastgate unfreeze NAME` lifts the freeze.
      - alert: BlastgateSpikeReported
        expr: blastgate_spike{action="reported"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has a spike in changes, and goes on because it is in audit mode"
          description: "Release: {{ $labels.agent_release }}."
      - alert: BlastgateNotifierFailing
        expr: blastgate_notifier_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: blastgate cannot deliver notifications
          description: The controller's log names the cause. Requests may be waiting unseen; `blastgate pending` lists them.
