package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/cli/internal/fill"
	"github.com/kubewitness/kubewitness/internal/text"
)

func fillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fill --since TIME --until TIME --kubeconfig FILE LOG...",
		Short: "Fill a gap from the apiserver's own log files",
		Long: `Sends the events of a period from audit log files to the daemon's webhook, as the apiserver would have.
The kubeconfig is the one in the apiserver's --audit-webhook-config-file, and decides the cluster.
Give the files of every apiserver of the cluster, plain or gzipped. Events that the daemon has already count once.
kubewitness status prints this command for each gap.`,
		Example: "  kubewitness fill --since 2026-01-31T12:00:00Z --until 2026-01-31T12:05:00Z \\\n" +
			"    --kubeconfig /etc/kubernetes/webhook.kubeconfig /var/log/kubernetes/audit*.log",
		Args: cobra.MinimumNArgs(1),
	}
	sinceFlag := cmd.Flags().String("since", "", "the `time` at which the gap begins, or an age such as 2h")
	untilFlag := cmd.Flags().String("until", "", "the `time` at which it ends (default: now)")
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the webhook's kubeconfig `file`")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		if *sinceFlag == "" || *kubeconfig == "" {
			return errors.New("--since and --kubeconfig are needed; kubewitness status prints the command for each gap")
		}
		period, err := parseGap(*sinceFlag, *untilFlag)
		if err != nil {
			return err
		}
		webhook, err := fill.NewWebhook(*kubeconfig)
		if err != nil {
			return err
		}
		result, err := fill.Fill(cmd.Context(), webhook, period, logs)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Sent %s.\n", text.Count(result.Events, "events"))
		if result.Unreadable > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Passed over %s with no stageTimestamp.\n", text.Count(result.Unreadable, "lines"))
		}
		if len(result.Uncovered) > 0 {
			rest := result.Uncovered[0]
			return fmt.Errorf("the logs do not cover %s to %s UTC, so that stays a gap; add the rotated files of that time",
				rest.From.UTC().Format(time.DateTime), rest.To.UTC().Format(time.DateTime))
		}
		fmt.Fprintln(cmd.OutOrStdout(), "The logs cover the whole period, so it is no gap any more.")
		return nil
	}
	return cmd
}

func parseGap(since, until string) (period fill.Period, err error) {
	if period.From, err = text.ParseSince(since); err != nil {
		return period, fmt.Errorf("--since: %w", err)
	}
	if period.To = time.Now(); until != "" {
		if period.To, err = text.ParseUntil(until); err != nil {
			return period, fmt.Errorf("--until: %w", err)
		}
	}
	if !period.From.Before(period.To) {
		return period, errors.New("--since must be before --until")
	}
	return period, nil
}
