package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/report"
)

func activityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "activity [RESOURCE[/NAME]]",
		Short: "List what people and programs changed, by user, namespace or object",
		Long: `Lists every write that the audit log shows, newest first, with the fields that it changed.
It gives only values that are plainly harmless, such as an image or a count. --diff gives them all.
It leaves out Kubernetes' own controllers, status updates, Leases and Events.
The fields leave out the status, the apiserver's metadata and tools' annotations. One answer compares up to 1,000 writes.

Where a version is missing, a row says:
  ? → value                           the one before is not kept, so these are the fields that the patch set
  no earlier version to compare with  the same, for a write that sent the whole object
  no body of it is kept               the policy logs none, as for ConfigMaps, and cluster access has not read one
  by this write or by others          a version between the two is missing`,
		Example: "  kubewitness activity --user alice@example.com --since 2h\n  kubewitness activity deployment/web -n shop --diff\n" +
			"  kubewitness activity -n shop --file audit.log --output csv",
		Args: cobra.MaximumNArgs(2),
	}
	flags, output := addHistoryFlags(cmd, 10_000), addOutputFlag(cmd, asCSV)
	cmd.Flags().BoolVar(&flags.query.Values, "diff", false, "give each changed field's old and new value, which may be a password; the daemon wants a token with access: change")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := flags.parse(args)
		if err != nil {
			return err
		}
		flags.edits = newLogEdits(q)
		reader, _, err := flags.open(cmd, q)
		if err != nil {
			return err
		}
		activity, err := reader.Activity(cmd.Context(), q)
		if err != nil {
			return err
		}
		if flags.fromFiles() {
			flags.edits.addTo(activity.Writes)
		}
		switch *output {
		case asJSON:
			return printJSON(cmd.OutOrStdout(), activity)
		case asCSV:
			if activity.Truncated {
				warn(cmd, truncatedNote)
			}
			return report.WriteActivityCSV(cmd.OutOrStdout(), activity.Writes)
		}
		write := report.WriteActivity
		if q.Values {
			write = report.WriteDiffs
		}
		return printHistory(cmd, activity.Writes, activity.Truncated, historyTable[history.Write]{
			write:     write,
			clusterOf: func(w history.Write) string { return w.Cluster },
			asked:     q.Cluster,
			empty:     flags.nothingFound("such write", q.Since, q.Until),
		})
	}
	return cmd
}
