# Each test lists every alert that fires, so a rule that fires when it should not fails too.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy daemon, with an info alert, a namespace on its way out and a stranger at the port
    interval: 1m
    input_series:
      - {series: 'kubewitness_build_info', values: 1x30}
      - {series: 'kubewitness_alerts_firing{cluster="prod", rule="namespace-deleted", severity="info"}', values: 1x30}
      - {series: 'kubewitness_alerts_total{cluster="prod", rule="namespace-deleted", severity="info"}', values: 0+1x30}
      - {series: 'kubewitness_alerts_firing{cluster="prod", rule="bulk-delete", severity="warning"}', values: 0x30}
      - {series: 'kubewitness_alerts_total{cluster="prod", rule="bulk-delete", severity="warning"}', values: 7x30}
      - {series: 'kubewitness_namespace_terminating_seconds{cluster="prod", namespace="excepted"}', values: 0+60x30}
      - {series: 'kubewitness_last_event_timestamp_seconds{cluster="prod", instance="a"}', values: 0+60x30}
      - {series: 'kubewitness_last_event_timestamp_seconds{cluster="prod", instance="b"}', values: 0x30}
      - {series: 'kubewitness_correlator_active{cluster="prod", instance="a"}', values: 1x30}
      # A cluster whose events are six minutes late, as usual, from a source that was throttled for a moment.
      - {series: 'kubewitness_last_event_timestamp_seconds{cluster="aks"}', values: -360+60x30}
      - {series: 'kubewitness_usual_delay_seconds{cluster="aks"}', values: 300x30}
      - {series: 'kubewitness_correlator_active{cluster="aks"}', values: 1x30}
      - {series: 'kubewitness_source_lag_seconds{source="aks"}', values: 360x30}
      - {series: 'kubewitness_source_failing{source="aks"}', values: 0x18 1x2 0x8}
      - {series: 'kubewitness_source_errors_total{source="aks", reason="throttled"}', values: 0+1x30}
      - {series: 'kubewitness_source_unreadable_total{source="aks"}', values: 2x30}
      - {series: 'kubewitness_correlator_active{cluster="prod", instance="b"}', values: 0x30}
      - {series: 'kubewitness_journal_lag_messages{cluster="prod"}', values: 2x18 500x2 2x8}
      - {series: 'kubewitness_journal_bytes', values: 10x30}
      - {series: 'kubewitness_journal_limit_bytes', values: 100x30}
      - {series: 'kubewitness_batches_total{cluster="prod", code="200"}', values: 0+60x30}
      - {series: 'kubewitness_batches_total{code="401"}', values: 0+1x30}
      - {series: 'kubewitness_events_skipped_total{cluster="prod"}', values: 3x30}
      - {series: 'kubewitness_damaged_records_total{cluster="prod"}', values: 0x30}
      - {series: 'apiserver_audit_error_total{instance="cp1", plugin="webhook"}', values: 9x30}
      - {series: 'kubewitness_sink_failing{sink="slack", route="default"}', values: 0x18 1x2 0x8}
      - {series: 'kubewitness_sink_deliveries_total{sink="slack", result="retry"}', values: 0+1x30}
      - {series: 'kubewitness_rules_reload_success', values: 1x30}
      - {series: 'kubewitness_rule_failures_total{cluster="prod", rule="mine"}', values: 1x30}
      - {series: 'kubewitness_state_evictions_total{cluster="prod", table="causes"}', values: 1x30}
      - {series: 'kubewitness_cluster_access_errors_total{cluster="prod"}', values: 0x17 1x12}
      - {series: 'kubewitness_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 9000000x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 21m, exp_samples: []}

  - name: findings, one of which came and went between two scrapes
    interval: 1m
    input_series:
      - {series: 'kubewitness_build_info', values: 1x30}
      - {series: 'kubewitness_alerts_firing{cluster="prod", rule="bulk-delete", severity="warning"}', values: 1x11 0x18}
      - {series: 'kubewitness_alerts_total{cluster="prod", rule="mass-pod-removal", severity="critical"}', values: _x10 0 1x19}
      - {series: 'kubewitness_alerts_firing{cluster="prod", rule="namespace-stuck-terminating", severity="warning"}', values: 1x11 0x18}
      - {series: 'kubewitness_namespace_terminating_seconds{cluster="prod", namespace="shop"}', values: 0+60x11}
      - {series: 'kubewitness_namespace_terminating_seconds{cluster="prod", namespace="young"}', values: _x10 0 60}
    promql_expr_test:
      - expr: count without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: '{alertname="KubewitnessAlert", cluster="prod", rule="bulk-delete", severity="warning"}'}
          - {value: 1, labels: '{alertname="KubewitnessAlert", cluster="prod", rule="mass-pod-removal", severity="critical"}'}
          - {value: 1, labels: '{alertname="KubewitnessNamespaceStuck", cluster="prod", namespace="shop", severity="warning"}'}
      - {expr: 'ALERTS', eval_time: 20m, exp_samples: []}
    alert_rule_test:
      - alertname: KubewitnessNamespaceStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {cluster: prod, namespace: shop, severity: warning}
            exp_annotations:
              summary: Namespace shop in cluster prod is stuck Terminating.
              description: "`kubewitness alerts` shows who deleted it and what blocks it."

  - name: every fault at once
    interval: 1m
    input_series:
      - {series: 'kubewitness_last_event_timestamp_seconds{cluster="prod"}', values: 0x30}
      - {series: 'kubewitness_alerts_firing{cluster="edge", rule="audit-silent", severity="warning"}', values: 1x30}
      - {series: 'kubewitness_correlator_active{cluster="prod"}', values: 0x30}
      - {series: 'kubewitness_journal_lag_messages{cluster="prod"}', values: 500x30}
      - {series: 'kubewitness_journal_bytes', values: 90x30}
      - {series: 'kubewitness_journal_limit_bytes', values: 100x30}
      - {series: 'kubewitness_batches_total{cluster="prod", code="503"}', values: 0x18 1x11}
      - {series: 'kubewitness_events_skipped_total{cluster="prod"}', values: 0x18 1x11}
      - {series: 'kubewitness_damaged_records_total{cluster="prod"}', values: 0 1x29}
      - {series: 'apiserver_audit_error_total{instance="cp1", plugin="webhook"}', values: 400+400x30}
      - {series: 'apiserver_audit_error_total{instance="cp2", plugin="webhook"}', values: _x19 400x11}
      - {series: 'kubewitness_sink_failing{sink="slack", route="default"}', values: 1x30}
      - {series: 'kubewitness_sink_deliveries_total{sink="slack", result="dropped"}', values: 0x18 1x11}
      - {series: 'kubewitness_rules_reload_success', values: 0x30}
      - {series: 'kubewitness_rule_failures_total{cluster="prod", rule="mine"}', values: 0+1x30}
      - {series: 'kubewitness_log_gaps{cluster="prod"}', values: 1x30}
      - {series: 'kubewitness_state_evictions_total{cluster="prod", table="causes"}', values: 0+1x30}
      - {series: 'kubewitness_cluster_access_errors_total{cluster="prod"}', values: 0+1x30}
      - {series: 'kubewitness_certificate_expiry_timestamp_seconds{certificate="client/prod"}', values: 86400x30}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - {value: 1, labels: '{alertname="KubewitnessDown"}'}
          - {value: 1, labels: '{alertname="KubewitnessClusterSilent", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessClusterSilent", cluster="edge"}'}
          - {value: 1, labels: '{alertname="KubewitnessNotCorrelating", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessJournalLagging", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessJournalFilling"}'}
          - {value: 1, labels: '{alertname="KubewitnessBatchesRefused", cluster="prod", code="503"}'}
          - {value: 1, labels: '{alertname="KubewitnessEventsSkipped", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessApiserverDroppingEvents", instance="cp1", plugin="webhook"}'}
          - {value: 1, labels: '{alertname="KubewitnessApiserverDroppingEvents", instance="cp2", plugin="webhook"}'}
          - {value: 1, labels: '{alertname="KubewitnessRecordsDamaged", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessSinkFailing", sink="slack", route="default"}'}
          - {value: 1, labels: '{alertname="KubewitnessAlertsDropped", sink="slack"}'}
          - {value: 1, labels: '{alertname="KubewitnessRulesNotReloaded"}'}
          - {value: 1, labels: '{alertname="KubewitnessRuleFailing", cluster="prod", rule="mine"}'}
          - {value: 1, labels: '{alertname="KubewitnessLogGap", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessStateEvicted", cluster="prod", table="causes"}'}
          - {value: 1, labels: '{alertname="KubewitnessClusterAccessFailing", cluster="prod"}'}
          - {value: 1, labels: '{alertname="KubewitnessCertificateExpiring", certificate="client/prod"}'}

  - name: sources in trouble
    interval: 1m
    input_series:
      - {series: 'kubewitness_build_info', values: 1x30}
      - {series: 'kubewitness_source_failing{source="denied"}', values: 1x30}
      - {series: 'kubewitness_source_lag_seconds{source="denied"}', values: 3600x30}
      - {series: 'kubewitness_source_failing{source="slow"}', values: 0x30}
      - {series: 'kubewitness_source_lag_seconds{source="slow"}', values: 3600x30}
      - {series: 'kubewitness_source_errors_total{source="hub", reason="expired"}', values: 0x15 1x14}
      - {series: 'kubewitness_source_unreadable_total{source="logs"}', values: 0x15 3x14}
    promql_expr_test:
      - expr: 'ALERTS{alertstate="firing"}'
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="KubewitnessSourceFailing", alertstate="firing", severity="critical", source="denied"}', value: 1}
          - {labels: 'ALERTS{alertname="KubewitnessSourceLagging", alertstate="firing", severity="warning", source="slow"}', value: 1}
          - {labels: 'ALERTS{alertname="KubewitnessSourceLostMessages", alertstate="firing", severity="warning", source="hub"}', value: 1}
          - {labels: 'ALERTS{alertname="KubewitnessSourceUnreadable", alertstate="firing", severity="warning", source="logs"}', value: 1}
