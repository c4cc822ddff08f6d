package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alerts [ID]",
		Short: "List the running daemon's alerts, or show one with its evidence",
		Long:  "Lists what is firing, and what has resolved since --since. The start of an ID is enough, if only one alert has it.",
		Example: "  kubewitness alerts\n  kubewitness alerts --since 7d --rule bulk-delete --user 'system:serviceaccount:ci:*'\n" +
			"  kubewitness alerts 00ff63b9",
		Args: optionalID, ValidArgsFunction: completeFrom(alertCandidates),
	}
	var q lookup.AlertQuery
	admin, output, period, flags := addAdminFlags(cmd), addOutputFlag(cmd), addPeriodFlags(cmd, "1h"), cmd.Flags()
	flags.StringVar(&q.Cluster, "cluster", "", "only in this `cluster`")
	flags.StringVar((*string)(&q.Status), "status", "", "only those that are firing, or only those resolved")
	flags.StringVar(&q.Rule, "rule", "", "only of this `rule`; * stands for any run of characters")
	flags.StringVar(&q.User, "user", "", userUsage)
	flags.IntVar(&q.Limit, "limit", history.DefaultLimit, "the most alerts to list")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 1 {
			return showAlert(cmd, admin, args[0], *output)
		}
		if q.Since, q.Until, err = period.parse(false); err != nil {
			return err
		}
		if !slices.Contains([]alert.Status{"", alert.Firing, alert.Resolved}, q.Status) {
			return errors.New("--status: want firing or resolved")
		}
		list, err := namingGaps(cmd, admin.reader()).Alerts(cmd.Context(), q)
		if err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), list)
		}
		page := terminal.NewPage(cmd.OutOrStdout())
		if len(list.Alerts) == 0 {
			page.Wrap("", "No alerts. --since looks further back for resolved ones.")
		}
		slices.SortStableFunc(list.Alerts, func(a, b alert.Alert) int {
			return cmp.Or(cmp.Compare(a.Status, b.Status), b.StartsAt.Compare(a.StartsAt))
		})
		report.WriteAlertList(page, list.Alerts, time.Now())
		if list.Truncated {
			page.Wrap("", "There are more; raise --limit or narrow the question.")
		}
		return page.Flush()
	}
	return cmd
}

func showAlert(cmd *cobra.Command, admin *adminClient, id string, output format) error {
	var a alert.Alert
	if err := admin.do(cmd.Context(), http.MethodGet, "/api/v1/alerts/"+url.PathEscape(id), nil, &a); err != nil {
		return err
	}
	if output == asJSON {
		return printJSON(cmd.OutOrStdout(), a)
	}
	page := terminal.NewPage(cmd.OutOrStdout())
	report.WriteAlert(page, &a, time.Now())
	return page.Flush()
}

func printCells(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = text.Plain(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}
