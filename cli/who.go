package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/product/history"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func whoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "who [RESOURCE[/NAME]]",
		Short: "Say who deleted an object, a kind or a namespace's contents",
		Long:  "Asks the running daemon's history, or with --file reads audit logs. The newest come first.",
		Example: "  kubewitness who pod/mysql-0 -n cicd\n  kubewitness who -n shop --since 7d\n" +
			"  kubewitness who namespace/staging --file audit.log",
		Args: cobra.MaximumNArgs(2),
	}
	var q history.Query
	admin, output, flags := addAdminFlags(cmd), addOutputFlag(cmd), cmd.Flags()
	flags.StringVarP(&q.Namespace, "namespace", "n", "", "only in this `namespace`")
	flags.StringVar(&q.Cluster, "cluster", "", "only in this `cluster`")
	flags.IntVar(&q.Limit, "limit", 10_000, "the most deletions to show")
	since := flags.String("since", "", "a `duration` such as 2h or 7d, or an RFC 3339 time (default 24h; with --file, the whole log)")
	files := flags.StringArray("file", nil, "read this audit `log` or folder, - for standard input; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		q.Resource, q.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
		if q.Limit < 1 {
			return fmt.Errorf("--limit: want 1 or more")
		}
		if *since == "" && len(*files) == 0 {
			*since = "24h"
		}
		if q.Since, err = parseSince(*since); err != nil {
			return err
		}
		var answer history.Answer
		if len(*files) > 0 {
			answer, err = searchFiles(cmd, q, *files)
		} else {
			err = admin.do(cmd.Context(), http.MethodGet, "/api/v1/deletions?"+url.Values{
				"cluster": {q.Cluster}, "resource": {q.Resource}, "name": {q.Name}, "namespace": {q.Namespace},
				"since": {q.Since.UTC().Format(time.RFC3339)}, "limit": {strconv.Itoa(q.Limit)},
			}.Encode(), nil, &answer)
		}
		if err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), answer)
		}
		return printDeletions(cmd.OutOrStdout(), answer, q.Since)
	}
	return cmd
}

func searchFiles(cmd *cobra.Command, q history.Query, files []string) (history.Answer, error) {
	reader, err := lookUpLogs(cmd, rules.NoRules(), files, q)
	if err != nil {
		return history.Answer{}, err
	}
	return reader.Deletions(cmd.Context(), q)
}

func printDeletions(w io.Writer, answer history.Answer, since time.Time) error {
	rows := answer.Deletions
	if len(rows) == 0 && since.IsZero() {
		_, err := fmt.Fprintln(w, "No such deletion is in the log.")
		return err
	} else if len(rows) == 0 {
		_, err := fmt.Fprintf(w, "No such deletion since %s. --since looks further back.\n", since.UTC().Format(timeLayout))
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME (UTC)\tNAMESPACE\tOBJECT\tUSER\tHOW\tUSER AGENT")
	for _, r := range rows {
		object, user, namespace := r.Resource+"/"+cmp.Or(r.Name, "*"), r.User, cmp.Or(r.Namespace, "-")
		if r.Possibly {
			object = "possibly " + object
		}
		if r.Impersonated != "" {
			user += " as " + r.Impersonated
		}
		if r.Cluster != offlineCluster {
			namespace = r.Cluster + ":" + namespace
		}
		cells := []string{r.Time.UTC().Format(time.DateTime), namespace, object, user, how(r), cmp.Or(text.Cut(r.UserAgent, 120), "-")}
		for i, cell := range cells {
			cells[i] = text.Plain(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if answer.Truncated {
		fmt.Fprintln(table, "There are older ones too; raise --limit or narrow the question.")
	}
	return table.Flush()
}

func how(r history.Row) string {
	s := r.Verb
	if r.Selector != "" {
		s += " of " + r.Selector
	}
	if r.Outcome == alert.Timeout {
		s += ", timed out"
	}
	if r.Cause != nil {
		s += fmt.Sprintf(", after %s (%s)", r.Cause.Text, r.Cause.Certainty)
	}
	return s
}
