package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/report"
)

func whoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "who [RESOURCE[/NAME]]",
		Short: "Say who deleted an object, a kind or a namespace's contents",
		Long: `Asks the running daemon's history, or with --file reads audit logs. The newest come first.
The table leaves out Kubernetes' Events, unless you ask for them: kubewitness who events

A row starts with the responsible party, and ends with any controller that acted for them. It may say:
  nobody named             a part of Kubernetes deleted it, and the log does not show who set that off
  possibly                 the request was a deletecollection, and the log does not list its objects
  still held by finalizer  it is terminating now
  then held by finalizer   it was terminating, and no incident has followed it since, so it may have gone`,
		Example: "  kubewitness who pod/mysql-0 -n cicd\n  kubewitness who -n shop --since 7d\n" +
			"  kubewitness who --incident 00ff63b9\n  kubewitness who namespace/staging --file audit.log",
		Args: cobra.MaximumNArgs(2),
	}
	flags, output := addHistoryFlags(cmd, 10_000), addOutputFlag(cmd)
	cmd.Flags().StringVar(&flags.query.Incident, "incident", "", "only what the incident with this `ID` removed, however long ago")
	explain := cmd.Flags().Bool("explain", false, "show each link from the deletion back to its party, the evidence for it, and the rivals that lost")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := flags.parse(args)
		if err != nil {
			return err
		}
		// Scripts have always had Events in the JSON, so only the table hides them.
		q.HideEvents = *output == asText
		reader, _, err := flags.open(cmd, q)
		if err != nil {
			return err
		}
		answer, err := reader.Deletions(cmd.Context(), q)
		if err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), answer)
		}
		write := report.WriteDeletions
		if *explain {
			write = report.WriteExplanations
		}
		table := historyTable[history.Row]{
			write:     write,
			clusterOf: func(r history.Row) string { return r.Cluster },
			asked:     q.Cluster,
			empty:     flags.nothingFound("such deletion", q.Since, q.Until),
		}
		if len(answer.Unlisted) == 0 {
			return printHistory(cmd, answer.Deletions, answer.Truncated, table)
		}
		table.empty = flags.nothingFound("such deletion is listed", q.Since, q.Until)
		if err := printHistory(cmd, answer.Deletions, answer.Truncated, table); err != nil {
			return err
		}
		fmt.Fprint(cmd.OutOrStdout(), "\nIf it existed, it may have gone with a request whose objects the log does not list. The latest:\n\n")
		return printHistory(cmd, answer.Unlisted, false, table)
	}
	return cmd
}
