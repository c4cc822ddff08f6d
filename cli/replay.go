package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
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
		Short: "Show the incidents and alerts that saved audit logs would have raised",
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
			return rules.ReplayOptions{Explain: *explain, SkipObjects: true}
		})
		if err != nil {
			return err
		}
		found, out := newReplayReport(stats, clusters, *explain), cmd.OutOrStdout()
		var left []alert.Alert
		if *suggest {
			found.Exceptions, left = rules.Suggest(found.Alerts)
		}
		switch {
		case *output == asJSON:
			return found.printJSON(out)
		case *suggest:
			printSuggestions(out, found.Exceptions, left)
		default:
			if err := printIncidents(out, found, stats.Latest, logArguments(files, *cluster, *configFile)); err != nil {
				return err
			}
			printExplanations(out, found.Explain)
			fmt.Fprintln(out, found.summary())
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
	return read + ": " + report.Tally(r.Incidents) + "."
}

// printIncidents shows each incident with its alerts. end is the time of the logs' last event.
func printIncidents(w io.Writer, r replayReport, end time.Time, logs []string) error {
	alerts := map[string]alert.Alert{}
	for _, a := range r.Alerts {
		alerts[a.ID] = a
	}
	page := terminal.NewPage(w)
	for _, in := range r.Incidents {
		story := lookup.Story{Incident: in}
		story.NextSteps = stepsForLogs(in.NextSteps, logs)
		for _, id := range in.Alerts {
			story.Timeline.Alerts = append(story.Timeline.Alerts, alerts[id])
		}
		report.NewIncident(&story, end).WriteBrief(page)
		page.Line("")
	}
	return page.Flush()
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
