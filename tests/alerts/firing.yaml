# For `promtool test rules`: a healthy gate raises nothing, and each fault raises its own alert.
rule_files: [../../charts/blastgate/files/alerts.yaml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'blastgate_indexed_objects{pod="serving"}', values: 900+0x30}
      - {series: 'blastgate_indexed_objects{pod="starting"}', values: 0+0x30}
      - {series: blastgate_journal_seq, values: 7+1x30}
      - {series: blastgate_journal_healthy, values: 1+0x30}
      - {series: blastgate_journal_lag_seconds, values: 1+0x30}
      - {series: blastgate_journal_gaps_total, values: 0+0x30}
      - {series: blastgate_policy_refused, values: 0+0x30}
      - {series: blastgate_notifier_healthy, values: 1+0x30}
      - {series: 'blastgate_certificate_expiry_timestamp_seconds{pod="own"}', values: 2592000+0x30}
      - {series: 'blastgate_certificate_expiry_timestamp_seconds{pod="supplied"}', values: 0+0x30}
      - {series: 'blastgate_agent_bypass_rights{risk="any"}', values: 0+0x30}
      - {series: 'blastgate_reviews_total{result="denied"}', values: 0+9x30}
      - {series: 'blastgate_outcomes_total{outcome="executed"}', values: 0+9x30}
      - {series: blastgate_stopped_runs_total, values: 3+0x30}
      - series: 'apiserver_admission_webhook_rejection_count{name="gate.blastgate.io", error_type="no_error"}'
        values: 0+9x30
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: faulty
    interval: 1m
    input_series:
      - {series: blastgate_indexed_objects, values: 0+0x30}
      - {series: blastgate_journal_healthy, values: 0+0x30}
      - {series: blastgate_journal_gaps_total, values: 1+0x30}
      - {series: blastgate_policy_refused, values: 1+0x30}
      - {series: blastgate_notifier_healthy, values: 0+0x30}
      - {series: blastgate_certificate_expiry_timestamp_seconds, values: 86400+0x30}
      - {series: 'blastgate_agent_bypass_rights{risk="any"}', values: 1+0x30}
      - {series: 'blastgate_spike{action="frozen"}', values: 1+0x30}
      - {series: 'blastgate_spike{action="reported"}', values: 1+0x30}
      - {series: 'blastgate_reviews_total{result="error"}', values: 0+9x30}
      - {series: blastgate_stopped_runs_total, values: 0+0x24 1+0x5}
      - series: 'apiserver_admission_webhook_rejection_count{name="gate.blastgate.io", error_type="calling_webhook_error"}'
        values: 0+9x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BlastgateWebhookDown"}', value: 1}
          - {labels: '{alertname="BlastgateWebhookUnreachable"}', value: 1}
          - {labels: '{alertname="BlastgateCannotRecord"}', value: 1}
          - {labels: '{alertname="BlastgateControllerDown"}', value: 1}
          - {labels: '{alertname="BlastgateLedgerBehind"}', value: 1}
          - {labels: '{alertname="BlastgateLedgerGap"}', value: 1}
          - {labels: '{alertname="BlastgateAgentCanBypass"}', value: 1}
          - {labels: '{alertname="BlastgatePolicyRefused"}', value: 1}
          - {labels: '{alertname="BlastgateCertificateExpiring"}', value: 1}
          - {labels: '{alertname="BlastgateRunStopped"}', value: 1}
          - {labels: '{alertname="BlastgateSpikeFrozen"}', value: 1}
          - {labels: '{alertname="BlastgateSpikeReported"}', value: 1}
          - {labels: '{alertname="BlastgateNotifierFailing"}', value: 1}
