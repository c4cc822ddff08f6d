package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/product/api"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alerts [ID]",
		Short:   "List the running daemon's alerts, or show one with its evidence",
		Long:    "Lists what is firing and what resolved lately. The start of an ID is enough, if only one alert has it.",
		Example: "  kubewitness alerts\n  kubewitness alerts --since 7d --cluster prod\n  kubewitness alerts 00ff63b9",
		Args:    cobra.MaximumNArgs(1),
	}
	admin, output, flags := addAdminFlags(cmd), addOutputFlag(cmd), cmd.Flags()
	cluster := flags.String("cluster", "", "only in this `cluster`")
	status := flags.String("status", "", "only those that are firing, or only those resolved")
	since := flags.String("since", "1h", "how far back to list resolved alerts: a `duration` such as 7d, or an RFC 3339 time")
	limit := flags.Int("limit", 1000, "the most alerts to list")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		if len(args) == 1 {
			var a alert.Alert
			if err := admin.do(cmd.Context(), http.MethodGet, "/api/v1/alerts/"+url.PathEscape(args[0]), nil, &a); err != nil {
				return err
			}
			if *output == asJSON {
				return printJSON(out, a)
			}
			printAlerts(out, []alert.Alert{a})
			printEvidence(out, &a)
			return nil
		}
		from, err := parseSince(*since)
		if err != nil {
			return err
		}
		if !slices.Contains([]alert.Status{"", alert.Firing, alert.Resolved}, alert.Status(*status)) {
			return errors.New("--status: want firing or resolved")
		}
		var list api.AlertList
		query := url.Values{"cluster": {*cluster}, "status": {*status}, "since": {from.UTC().Format(time.RFC3339)}, "limit": {strconv.Itoa(*limit)}}
		if err := admin.do(cmd.Context(), http.MethodGet, "/api/v1/alerts?"+query.Encode(), nil, &list); err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(out, list)
		}
		return printAlertTable(out, list)
	}
	return cmd
}

func printAlertTable(w io.Writer, list api.AlertList) error {
	if len(list.Alerts) == 0 {
		_, err := fmt.Fprintln(w, "No alerts. --since looks further back for resolved ones.")
		return err
	}
	slices.SortStableFunc(list.Alerts, func(a, b alert.Alert) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), b.StartsAt.Compare(a.StartsAt))
	})
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTARTED (UTC)\tSTATUS\tSEVERITY\tCLUSTER\tRULE\tSUMMARY")
	for _, a := range list.Alerts {
		status := string(a.Status)
		if a.Silenced != nil && (a.Status == alert.Resolved || a.Silenced.Until.After(time.Now())) {
			status += ", silenced"
		}
		printCells(table, a.ID, a.StartsAt.UTC().Format(time.DateTime), status, string(a.Severity), a.Cluster, a.Rule, a.Summary)
	}
	if list.Truncated {
		fmt.Fprintln(table, "There are more; raise --limit or narrow the question.")
	}
	return table.Flush()
}

func printCells(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = text.Plain(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

// printEvidence adds what printAlerts leaves out for brevity.
func printEvidence(w io.Writer, a *alert.Alert) {
	list := func(label string, values ...string) {
		for _, v := range values {
			fmt.Fprintf(w, "  %-11s %s\n", label, text.Plain(v))
			label = ""
		}
	}
	count := "unknown"
	if a.Count != nil {
		count = strconv.Itoa(*a.Count)
	} else if a.AtLeast > 0 {
		count = "at least " + strconv.Itoa(a.AtLeast)
	}
	fmt.Fprintln(w, "Evidence (objects and audit IDs are samples)")
	list("id", fmt.Sprintf("%s, revision %d", a.ID, a.Revision))
	list("incident", a.Incident)
	list("cluster", a.Cluster)
	list("count", count)
	list("outcome", string(a.Outcome))
	list("namespaces", a.Namespaces...)
	list("objects", a.Objects...)
	list("audit IDs", a.AuditIDs...)
	if a.Cause != nil && a.Cause.AuditID != "" {
		list("cause's ID", a.Cause.AuditID)
	}
	if a.Exception != nil {
		fmt.Fprintf(w, "\nIf this is expected, add to the config file:\n\n%s", text.Lines(alert.ExceptionsYAML([]alert.Exception{*a.Exception})))
	}
}
