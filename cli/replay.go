package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// replayReport is the output of replay --output json.
type replayReport struct {
	Events     int                 `json:"events"`
	Skipped    int                 `json:"skipped"`
	Alerts     []alert.Alert       `json:"alerts"`
	Incidents  []incident.Incident `json:"incidents"`
	Explain    []explanation       `json:"explain,omitempty"`
	Exceptions []alert.Exception   `json:"exceptions,omitempty"`
}

// explanation tells why a rule did or did not fire in one cluster.
type explanation struct {
	// Cluster is set only if the logs hold several.
	Cluster string `json:"cluster,omitempty"`
	rules.Explanation
}

// newReplayReport puts the clusters' results together, earliest first.
func newReplayReport(stats audit.Stats, clusters []*replayedCluster, explain bool) replayReport {
	r := replayReport{Events: stats.Events, Skipped: stats.Skipped, Alerts: []alert.Alert{}, Incidents: []incident.Incident{}}
	for _, c := range clusters {
		r.Alerts = append(r.Alerts, c.result.Alerts...)
		r.Incidents = append(r.Incidents, c.result.Incidents...)
		if !explain {
			continue
		}
		name := c.name
		if len(clusters) == 1 {
			name = ""
		}
		for _, x := range c.replay.Explain() {
			r.Explain = append(r.Explain, explanation{name, x})
		}
	}
	slices.SortStableFunc(r.Alerts, func(a, b alert.Alert) int { return a.StartsAt.Compare(b.StartsAt) })
	slices.SortStableFunc(r.Incidents, func(a, b incident.Incident) int { return a.StartsAt.Compare(b.StartsAt) })
	return r
}

func (r replayReport) printJSON(w io.Writer) error {
	o := newJSONObject(w)
	o.field("events", r.Events)
	o.field("skipped", r.Skipped)
	listField(o, "alerts", r.Alerts)
	listField(o, "incidents", r.Incidents)
	if len(r.Explain) > 0 {
		listField(o, "explain", r.Explain)
	}
	if len(r.Exceptions) > 0 {
		listField(o, "exceptions", r.Exceptions)
	}
	return o.close()
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Show the alerts that saved audit logs would have raised",
		Long: `Runs audit logs through the rules, on the logs' own clock, and sends nothing anywhere.
A FILE may be a folder, or - for standard input. Its shape is found by looking at it.`,
		Example: "  kubewitness replay /var/log/kubernetes/audit.log\n  kubewitness replay --suggest last-week/",
		Args:    needsArgs("give an audit log, or - for standard input"),
	}
	configFile, output := addConfigFlag(cmd), addOutputFlag(cmd)
	explain := cmd.Flags().Bool("explain", false, "tell why each rule did or did not fire")
	suggest := cmd.Flags().Bool("suggest", false, "print the exceptions that would have kept the log quiet")
	cluster := cmd.Flags().String("cluster", "", "take all events to be from the `cluster` of this name (default: as the provider's envelope names it)")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		_, set, err := loadRules(*configFile)
		if err != nil {
			return err
		}
		if *cluster != "" {
			if err := config.CheckClusterName(*cluster); err != nil {
				return fmt.Errorf("--cluster: %w", err)
			}
		}
		stats, clusters, err := replayLogs(cmd, set, files, *cluster, func(string) rules.ReplayOptions {
			return rules.ReplayOptions{Explain: *explain}
		})
		if err != nil {
			return err
		}
		report, out := newReplayReport(stats, clusters, *explain), cmd.OutOrStdout()
		var left []alert.Alert
		if *suggest {
			report.Exceptions, left = rules.Suggest(report.Alerts)
		}
		switch {
		case *output == asJSON:
			return report.printJSON(out)
		case *suggest:
			printSuggestions(out, report.Exceptions, left)
		default:
			printAlerts(out, report.Alerts)
			printExplanations(out, report.Explain)
			fmt.Fprintln(out, report.summary())
		}
		return nil
	}
	return cmd
}

func (r replayReport) summary() string {
	read := text.Count(r.Events, "events") + " read"
	if r.Skipped > 0 {
		read += fmt.Sprintf(", %d skipped", r.Skipped)
	}
	if len(r.Alerts) == 0 {
		return read + ": no alerts."
	}
	all, bySeverity := incidents(r.Alerts), map[alert.Severity]int{}
	for _, alerts := range all {
		bySeverity[alerts[0].Severity]++
	}
	var parts []string
	for _, s := range []alert.Severity{alert.Critical, alert.Warning, alert.Info} {
		if bySeverity[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", bySeverity[s], s))
		}
	}
	return fmt.Sprintf("%s: %s (%s).", read, text.Count(len(all), "incidents"), strings.Join(parts, ", "))
}

func printExplanations(w io.Writer, all []explanation) {
	for _, x := range all {
		verdict := "did not fire"
		if x.Fired > 0 {
			verdict = "raised " + text.Count(x.Fired, "alerts")
		}
		if x.Cluster != "" {
			verdict += " in " + x.Cluster
		}
		fmt.Fprintf(w, "%s %s\n", x.Rule, verdict)
		for _, why := range x.Why {
			fmt.Fprintf(w, "  %s\n", text.Plain(why))
		}
		fmt.Fprintln(w)
	}
}

// printSuggestions writes only YAML, so that all of it can be pasted.
func printSuggestions(w io.Writer, exceptions []alert.Exception, left []alert.Alert) {
	if len(exceptions) == 0 {
		fmt.Fprintln(w, "# No exceptions to suggest.")
	} else {
		fmt.Fprintln(w, "# Review each one: an incident in the log is suggested just as routine work is.")
		fmt.Fprint(w, alert.ExceptionsYAML(exceptions))
	}
	for _, a := range left {
		fmt.Fprintf(w, "# Look into this one instead: %s %s\n", a.StartsAt.Format(timeLayout), text.Plain(a.Summary))
	}
}
