package main

func health() *board {
	const (
		in  = `{cluster=~"$cluster"}`
		day = 24 * 60 * 60
	)
	return newBoard("Health", "Whether events are coming in and alerts are going out.").
		WithPanel(number("Longest silence", "Time since the last event of the quietest cluster.", "s",
			`max(time() - max by (cluster) (kubewitness_last_event_timestamp_seconds`+in+`))`, steps("green", 300, "red"))).
		WithPanel(number("Journal used", "When it is full, batches are refused.", "percentunit",
			`max(kubewitness_journal_bytes / kubewitness_journal_limit_bytes)`, steps("green", 0.8, "red"))).
		WithPanel(number("Failed rule reloads", "Replicas that refused their rule files and still run the old rules.", "short",
			`sum(1 - kubewitness_rules_reload_success)`, steps("green", 1, "red"))).
		WithPanel(number("First certificate expires in", "An apiserver cannot connect with an expired certificate.", "s",
			`min(kubewitness_certificate_expiry_timestamp_seconds) - time()`, steps("red", 30*day, "green"))).
		WithPanel(lines("Events received", "Audit events a second.", "ops",
			`sum by (cluster) (rate(kubewitness_events_received_total`+in+`[$__rate_interval]))`, "{{cluster}}")).
		WithPanel(lines("Batches by status", "The apiserver drops a batch after five refusals.", "reqps",
			`sum by (code) (rate(kubewitness_batches_total`+in+`[$__rate_interval]))`, "{{code}}")).
		WithPanel(lines("Source lag", "How old each source's events are when they are read. It grows while a source fails.", "s",
			`max by (source) (kubewitness_source_lag_seconds)`, "{{source}}")).
		WithPanel(bars("Source errors", "Failed attempts to read a source. The daemon's log gives the error.",
			`sum by (source, reason) (increase(kubewitness_source_errors_total[$__interval])) > 0`, "{{source}} {{reason}}")).
		WithPanel(lines("Time to accept a batch", "99th percentile, the journal's fsync included.", "s",
			`histogram_quantile(0.99, sum by (le) (rate(kubewitness_batch_duration_seconds_bucket[$__rate_interval])))`, "p99")).
		WithPanel(lines("Journal lag", "Messages accepted and not yet seen by the rules.", "short",
			`max by (cluster) (kubewitness_journal_lag_messages`+in+`)`, "{{cluster}}")).
		WithPanel(bars("Deliveries", "Attempts to send an alert, by sink and result.",
			`sum by (sink, result) (increase(kubewitness_sink_deliveries_total[$__interval]))`, "{{sink}} {{result}}")).
		WithPanel(lines("Alerts waiting", "Revisions that a sink has not yet taken.", "short",
			`max by (sink) (kubewitness_sink_pending_alerts)`, "{{sink}}")).
		WithPanel(bars("Events skipped", "Events that could not be read. The daemon's log says why.",
			`sum by (cluster) (increase(kubewitness_events_skipped_total`+in+`[$__interval]))`, "{{cluster}}")).
		WithPanel(lines("Replicas correlating", "Exactly one for each cluster. At zero, events are kept and no alerts are raised.", "short",
			`sum by (cluster) (kubewitness_correlator_active`+in+`)`, "{{cluster}}")).
		WithPanel(lines("Memory", "Resident memory of each replica.", "bytes",
			`process_resident_memory_bytes and on (job, instance) kubewitness_build_info`, "{{instance}}")).
		WithPanel(lines("History on disk", "What `kubewitness who` searches. At its limit the oldest goes first.", "bytes",
			`max(kubewitness_history_bytes)`, "history"))
}
