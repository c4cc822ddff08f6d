package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/wording"
)

func actionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "actions",
		Short: "List what people did in kubewitness",
		Long: "Shows the action log, newest first: what was acknowledged, closed or marked as expected, each silence\n" +
			"that was added, removed or expired, and each reload of the rules.",
		Example: "  kubewitness actions\n  kubewitness actions --since 90d --output csv > actions.csv",
		Args:    cobra.NoArgs,
	}
	var q actions.Query
	admin, output, period := addAdminFlags(cmd), addOutputFlag(cmd, asCSV), addPeriodFlags(cmd, "7d")
	cmd.Flags().Lookup("since").Usage = "from this `time`: a duration such as 2h or 7d, a date, or a date and time in UTC (default 7d)"
	cmd.Flags().StringVar(&q.Cluster, "cluster", "", "leave out actions on incidents that are not in this `cluster`")
	cmd.Flags().StringVar(&q.Incident, "incident", "", "only actions on the incident with this `ID`")
	cmd.Flags().IntVar(&q.Limit, "limit", 10_000, "the most actions to show")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkLimit(q.Limit); err != nil {
			return err
		}
		if q.Since, q.Until, err = period.parse(q.Incident != ""); err != nil {
			return err
		}
		list, err := admin.reader().Actions(cmd.Context(), q)
		if err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), list)
		}
		if list.Truncated {
			fmt.Fprintln(cmd.ErrOrStderr(), "There are older actions too; raise --limit or narrow the question.")
		}
		if *output == asCSV {
			return writeActionsCSV(cmd.OutOrStdout(), list.Actions)
		}
		return printActions(cmd.OutOrStdout(), list.Actions)
	}
	return cmd
}

// printActions gives each action a few lines of its own, since notes and titles are too long for a table.
func printActions(w io.Writer, entries []actions.Entry) error {
	lines := []string{}
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("%s  %s by %s through %s", wording.Time(e.Time), e.Action, wording.Marker(&e.Mark), e.Via))
		switch {
		case e.Silence != nil:
			lines = append(lines, fmt.Sprintf("    silence %s: %s until %s", e.Silence.ID, e.Silence.Matchers, wording.Time(e.Silence.Until)))
		case e.Incident != "":
			lines = append(lines, fmt.Sprintf("    incident %s in %s: %s", e.Incident, e.Cluster, e.Detail))
		default:
			lines = append(lines, "    "+e.Detail)
		}
		if e.Note != "" {
			lines = append(lines, strings.Split("    note: "+strings.ReplaceAll(e.Note, "\n", "\n          "), "\n")...)
		}
	}
	if len(lines) == 0 {
		lines = append(lines, "The action log has nothing for that time. --since looks further back.")
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, text.Plain(line)); err != nil {
			return err
		}
	}
	return nil
}

func writeActionsCSV(w io.Writer, entries []actions.Entry) error {
	const header = "time,action,by,claimed,via,cluster,incident,silence,matchers,until,note,detail"
	return report.WriteCSV(w, header, entries, func(e *actions.Entry) []string {
		silence := make([]string, 3)
		if s := e.Silence; s != nil {
			silence = []string{s.ID, s.Matchers, s.Until.UTC().Format(time.RFC3339)}
		}
		row := []string{e.Time.UTC().Format(time.RFC3339), string(e.Action), e.By, e.Claimed, e.Via, e.Cluster, e.Incident}
		return append(append(row, silence...), e.Note, e.Detail)
	})
}
