package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func deletions() *board {
	const deleted = `kubewitness_deletions_total{cluster=~"$cluster", namespace=~"$namespace", user=~"$user"}`
	firing := func(severity string) string {
		// The second half gives 0 for a cluster that is watched, and leaves "No data" when none is.
		return `sum(kubewitness_alerts_firing{cluster=~"$cluster", severity="` + severity + `"})` +
			` or 0 * sum(kubewitness_namespaces_terminating{cluster=~"$cluster"})`
	}
	open := func(severity string) string {
		return `sum(kubewitness_incidents_open{cluster=~"$cluster", severity="` + severity + `"})`
	}
	b := newBoard("Deletions", "Who is deleting what, and which namespaces will not go away.").
		WithVariable(variable("namespace", "Namespace", `kubewitness_deletions_total{cluster=~"$cluster"}`)).
		WithVariable(variable("user", "User", `kubewitness_deletions_total{cluster=~"$cluster"}`)).
		Annotation(dashboard.NewAnnotationQueryBuilder().Name("Alerts").Datasource(datasource).Enable(true).IconColor("red").
			Expr(`sum by (cluster, rule, severity) (increase(kubewitness_alerts_total{cluster=~"$cluster", severity!="info"}[2m])) > 0`).
			Step("1m").TitleFormat("{{rule}}").TextFormat("{{severity}} in {{cluster}}").TagKeys("cluster,severity")).
		WithPanel(number("Critical incidents", "Ongoing, or stopped within the last day with something still gone.", "short",
			open("critical"), steps("green", 1, "red"))).
		WithPanel(number("Warning incidents", "Ongoing, or stopped within the last day with something still gone.", "short",
			open("warning"), steps("green", 1, "orange"))).
		WithPanel(number("Not acknowledged", "Open warning and critical incidents that nobody has taken.", "short",
			`sum(kubewitness_incidents_unacknowledged{cluster=~"$cluster", severity!="info"})`, steps("green", 1, "orange"))).
		WithPanel(number("Objects still gone", "Removed by open incidents, and not made again.", "short",
			`sum(kubewitness_incident_objects_gone{cluster=~"$cluster"})`, steps("green", 1, "orange"))).
		WithPanel(lines("Open incidents", "`kubewitness incidents` tells the story of each.", "short",
			`sum by (severity, state) (kubewitness_incidents_open{cluster=~"$cluster", severity!="info"})`, "{{severity}}, {{state}}").Decimals(0)).
		WithPanel(bars("New incidents", "One whose severity rises counts again.",
			// The second half gives 0 for a cluster that is watched and has had no incident.
			`sum by (severity) (increase(kubewitness_incidents_total{cluster=~"$cluster"}[$__interval]))`+
				` or 0 * sum by (severity) (kubewitness_incidents_open{cluster=~"$cluster"})`, "{{severity}}")).
		WithPanel(number("Critical alerts", "Firing now.", "short", firing("critical"), steps("green", 1, "red"))).
		WithPanel(number("Warnings", "Firing now.", "short", firing("warning"), steps("green", 1, "orange"))).
		WithPanel(number("Terminating namespaces", "Being deleted now, stuck or not.", "short",
			`sum(kubewitness_namespaces_terminating{cluster=~"$cluster"})`, steps("green", 1, "text"))).
		WithPanel(number("Objects deleted", "In the time range, as Prometheus estimates it.", "short",
			`round(sum(increase(`+deleted+`[$__range])))`, steps("text", 1, "text"))).
		WithPanel(rows("Firing alerts", "`kubewitness alerts` shows who and what is behind each.", "short",
			`sum by (cluster, rule, severity) (kubewitness_alerts_firing{cluster=~"$cluster"}) > 0`, "alerts")).
		WithPanel(rows("Terminating namespaces by age", "Time since the deletion began.", "s",
			`max by (cluster, namespace) (kubewitness_namespace_terminating_seconds{cluster=~"$cluster"})`, "age"))
	for _, label := range []string{"user", "user_agent", "namespace", "resource"} {
		b.WithPanel(bars("Deletions by "+strings.ReplaceAll(label, "_", " "),
			`The ten busiest in each interval. "other" holds what is over the daemon's limit on labels.`,
			`topk(10, sum by (`+label+`) (increase(`+deleted+`[$__interval])) > 0)`, "{{"+label+"}}"))
	}
	return b.WithPanel(rows("Who deleted what", "The fifty largest in the time range. `kubewitness who` gives names and causes.", "short",
		`topk(50, round(sum by (cluster, user, user_agent, namespace, resource) (increase(`+deleted+`[$__range]))) > 0)`, "objects").
		Span(24).Height(10))
}
