package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/product/history"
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

// namesClusters reports whether a table must say which cluster each row is from.
func namesClusters[Row any](rows []Row, asked string, cluster func(Row) string) bool {
	return asked == "" && slices.ContainsFunc(rows, func(row Row) bool { return cluster(row) != offlineCluster })
}
