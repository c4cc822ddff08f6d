# Prometheus alerting rules for kubewitness. Test them with: promtool test rules rules_test.yaml
groups:
  - name: kubewitness.findings
    rules:
      # The second half catches an alert that fired and resolved between two scrapes.
      # The severity label is kubewitness's own.
      - alert: KubewitnessAlert
        expr: >-
          max by (cluster, rule, severity) (kubewitness_alerts_firing{severity!="info", rule!~"audit-silent|namespace-stuck-terminating"}) > 0
          or
          sum by (cluster, rule, severity) (increase(kubewitness_alerts_total{severity!="info", rule!~"audit-silent|namespace-stuck-terminating"}[5m])) > 0
        annotations:
          summary: "{{ $labels.rule }} fired in cluster {{ $labels.cluster }}."
          description: "`kubewitness alerts` shows who did what."
      - alert: KubewitnessNamespaceStuck
        expr: >-
          max by (cluster, namespace) (kubewitness_namespace_terminating_seconds) > 600
          and on (cluster) kubewitness_alerts_firing{rule="namespace-stuck-terminating"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Namespace {{ $labels.namespace }} in cluster {{ $labels.cluster }} is stuck Terminating."
          description: "`kubewitness alerts` shows who deleted it and what blocks it."

  - name: kubewitness.health
    rules:
      - alert: KubewitnessDown
        expr: absent(kubewitness_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No kubewitness can be scraped.
          description: An apiserver drops a batch of audit events after retrying for about 90 seconds.
      # The second half outlasts a restart, which forgets the last event's time.
      - alert: KubewitnessClusterSilent
        expr: >-
          time() - max by (cluster) (
            kubewitness_last_event_timestamp_seconds + kubewitness_usual_delay_seconds or kubewitness_last_event_timestamp_seconds
          ) > 300
          or max by (cluster) (kubewitness_alerts_firing{rule="audit-silent"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster }} has stopped sending audit events."
          description: Check the apiserver's audit flags, its log and its route to the webhook.
      - alert: KubewitnessSourceFailing
        expr: max by (source) (kubewitness_source_failing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} cannot be read."
          description: "Its events are read when it is mended. `kubewitness check` names what is missing."
      - alert: KubewitnessSourceLagging
        expr: max by (source) (kubewitness_source_lag_seconds) > 900 unless on (source) kubewitness_source_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} is over 15 minutes behind."
          description: Alerts come that late. The provider is slow or throttles the daemon, or a backlog is being worked off.
      - alert: KubewitnessSourceLostMessages
        expr: sum by (source) (increase(kubewitness_source_errors_total{reason="expired"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages of source {{ $labels.source }} expired before they were read."
          description: Deletions in them were not seen. The log says how many there were.
      - alert: KubewitnessSourceUnreadable
        expr: sum by (source) (increase(kubewitness_source_unreadable_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} brings messages that cannot be read."
          description: They were passed over. The log gives the reason for the first.
      - alert: KubewitnessNotCorrelating
        expr: max by (cluster) (kubewitness_correlator_active) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica is applying the rules to cluster {{ $labels.cluster }}."
          description: Events are kept in the journal, and raise no alerts until one does. The log says why.
      - alert: KubewitnessJournalLagging
        expr: max by (cluster) (kubewitness_journal_lag_messages) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Alerts for cluster {{ $labels.cluster }} are running late."
          description: The rules are behind the journal. Check the CPU limit and the disk.
      - alert: KubewitnessJournalFilling
        expr: max(kubewitness_journal_bytes / kubewitness_journal_limit_bytes) > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The journal is over 80% full.
          description: A full journal refuses batches. Look for lag, or raise storage.journalSize.
      - alert: KubewitnessBatchesRefused
        expr: sum by (cluster, code) (increase(kubewitness_batches_total{code!~"2..", cluster!=""}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Batches from cluster {{ $labels.cluster }} were refused with {{ $labels.code }}."
          description: An apiserver drops a batch after five refusals. The log gives the reason.
      - alert: KubewitnessEventsSkipped
        expr: sum by (cluster) (increase(kubewitness_events_skipped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events from cluster {{ $labels.cluster }} could not be read."
          description: The log gives the place and the reason.
      - alert: KubewitnessRecordsDamaged
        expr: sum by (cluster) (increase(kubewitness_damaged_records_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Stored records{{ with $labels.cluster }} of cluster {{ . }}{{ end }} could not be read."
          description: They were passed over, so an alert may have been missed. Check the log and the disk.
      # The apiserver makes this series at its first loss, which increase() alone would miss.
      - alert: KubewitnessApiserverDroppingEvents
        expr: >-
          sum by (job, instance, plugin) (
            increase(apiserver_audit_error_total[10m]) > 0
            or (apiserver_audit_error_total > 0 unless last_over_time(apiserver_audit_error_total[1h] offset 10m))
          )
        labels: {severity: warning}
        annotations:
          summary: "Apiserver {{ $labels.instance }} dropped audit events."
          description: Its buffer overflowed or it ran out of retries. Deletions in those events were not seen.
      - alert: KubewitnessSinkFailing
        expr: max by (sink, route) (kubewitness_sink_failing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts are not reaching {{ $labels.sink }}."
          description: "They are sent when it is mended. `kubewitness check --send-test` shows the error."
      - alert: KubewitnessAlertsDropped
        expr: sum by (sink) (increase(kubewitness_sink_deliveries_total{result="dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Alerts for {{ $labels.sink }} were given up on."
          description: "`kubewitness alerts` still lists them."
      - alert: KubewitnessRulesNotReloaded
        expr: min(kubewitness_rules_reload_success) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rule files were refused, and the old rules still run.
          description: "The next restart will fail. `kubewitness check` gives the file and line."
      - alert: KubewitnessRuleFailing
        expr: sum by (cluster, rule) (increase(kubewitness_rule_failures_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} fails on events from cluster {{ $labels.cluster }}."
          description: "`kubewitness replay --explain` shows the error."
      - alert: KubewitnessLogGap
        # A gap that cannot be filled stays for a month, so this fires only for the hour after one was found.
        expr: >-
          max by (cluster) (kubewitness_log_gaps)
          > (max by (cluster) (max_over_time(kubewitness_log_gaps[10m] offset 1h)) or 0 * max by (cluster) (kubewitness_log_gaps))
        labels: {severity: warning}
        annotations:
          summary: "The audit log of cluster {{ $labels.cluster }} has a gap."
          description: "`kubewitness status` says when, and how to fill it."
      - alert: KubewitnessStateEvicted
        expr: sum by (cluster, table) (increase(kubewitness_state_evictions_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} of cluster {{ $labels.cluster }} is full."
          description: Entries were dropped, so a count or a cause may be missed.
      - alert: KubewitnessClusterAccessFailing
        expr: sum by (cluster) (increase(kubewitness_cluster_access_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The namespaces of cluster {{ $labels.cluster }} cannot be listed."
          description: Stuck namespaces are reported unconfirmed. The log gives the error.
      - alert: KubewitnessCertificateExpiring
        expr: min by (certificate) (kubewitness_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "Certificate {{ $labels.certificate }} expires within 14 days."
          description: "For an apiserver's, issue a new one with `kubewitness kubeconfig` and restart the apiserver."
