package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether the daemon is watching each cluster",
		Long: `Shows each cluster's last event, lag, gaps, policy and certificate, and how the sources and sinks are doing.
It ends with whatever needs attention, and what to do about it.`,
		Args: cobra.NoArgs,
	}
	admin, output := addAdminFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var status api.Status
		if err := admin.do(cmd.Context(), http.MethodGet, "/api/v1/status", nil, &status); err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), status)
		}
		return report.WriteStatus(cmd.OutOrStdout(), status)
	}
	return cmd
}

func clustersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clusters", Short: "Retire a cluster; status lists them", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	admin := addAdminFlags(cmd)
	cmd.AddCommand(&cobra.Command{
		Use:   "forget NAME",
		Short: "Retire a cluster that is gone for good",
		Long: `Resolves the cluster's alerts, audit-silent among them, and closes its ongoing incidents.
What was learned of its routine is dropped. Its history and incidents stay until they age out.
If the cluster sends events again, it is watched afresh.`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFrom(clusterCandidates),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := admin.do(cmd.Context(), http.MethodPost, "/api/v1/clusters/"+url.PathEscape(args[0])+"/forget", nil, nil); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Cluster %s is retired. Its history stays. If it sends events again, it is watched afresh.\n", text.Plain(args[0]))
			return nil
		},
	})
	return cmd
}

// namingGaps follows a command's output with the gaps in the time that its answers cover. Where the
// output is for a program or a file, they go to standard error.
func namingGaps(cmd *cobra.Command, reader lookup.Reader) lookup.Reader {
	var all []api.Gap
	cmd.PostRunE = func(cmd *cobra.Command, _ []string) error {
		if output := cmd.Flag("output"); output != nil && output.Value.String() != string(asText) {
			return report.WriteGaps(cmd.ErrOrStderr(), all)
		}
		return report.WriteGaps(cmd.OutOrStdout(), all)
	}
	return lookup.VisitGaps(reader, func(_ context.Context, _ lookup.Period, gaps *[]api.Gap) error {
		all = append(all, *gaps...)
		return nil
	})
}
