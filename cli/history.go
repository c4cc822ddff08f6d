package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
)

// historyFlags are the flags that who and activity share.
type historyFlags struct {
	*sourceFlags
	period *periodFlags
	query  history.Query
}

const userUsage = "only this `user`, or the person behind a cloud role; * stands for any run of characters"

func addHistoryFlags(cmd *cobra.Command, limit int) *historyFlags {
	h := &historyFlags{sourceFlags: addSourceFlags(cmd), period: addPeriodFlags(cmd, "24h")}
	flags := cmd.Flags()
	flags.StringVarP(&h.query.Namespace, "namespace", "n", "", "only in this `namespace`")
	flags.StringVar(&h.query.Cluster, "cluster", "", "only in this `cluster`")
	flags.StringVar(&h.query.User, "user", "", userUsage)
	flags.IntVar(&h.query.Limit, "limit", limit, "the most rows to show")
	return h
}

// parse completes the query. As with kubectl, the arguments are RESOURCE, RESOURCE/NAME or RESOURCE NAME.
func (h *historyFlags) parse(args []string) (history.Query, error) {
	q := h.query
	q.Resource, q.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
	if err := checkLimit(q.Limit); err != nil {
		return q, err
	}
	// A command that names an incident must still work next week, so it gets no usual period.
	var err error
	q.Since, q.Until, err = h.period.parse(h.fromFiles() || q.Incident != "")
	return q, err
}

// historyTable says how to print one kind of row.
type historyTable[Row any] struct {
	write     func(page *terminal.Page, rows []Row, showCluster bool)
	clusterOf func(Row) string
	// asked is the cluster that the question named, if any. empty is what to say if there are no rows.
	asked, empty string
}

// printHistory prints the answer of who or activity as text.
func printHistory[Row any](cmd *cobra.Command, rows []Row, truncated bool, table historyTable[Row]) error {
	page := terminal.NewPage(cmd.OutOrStdout())
	if len(rows) > 0 {
		table.write(page, rows, namesClusters(rows, table.asked, table.clusterOf))
	} else {
		page.Wrap("", table.empty)
	}
	if truncated {
		page.Wrap("", truncatedNote)
	}
	return page.Flush()
}

// namesClusters reports whether a table must say which cluster each row is from.
func namesClusters[Row any](rows []Row, asked string, cluster func(Row) string) bool {
	return asked == "" && slices.ContainsFunc(rows, func(row Row) bool { return cluster(row) != offlineCluster })
}
