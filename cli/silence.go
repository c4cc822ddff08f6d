package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/user"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func silenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "silence",
		Short: "Keep chosen alerts from notifying anyone for a while",
		Long:  "A silenced alert is still recorded, counted and published on NATS, where it is marked as silenced.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	admin := addAdminFlags(cmd)
	cmd.AddCommand(silenceAdd(admin), silenceList(admin), silenceRemove(admin))
	return cmd
}

func silenceAdd(admin *adminClient) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME=PATTERN... --reason TEXT",
		Short: "Add a silence",
		Long: `NAME is cluster, rule, severity, namespace, user or incident. An alert must match every NAME that is given,
by any of its patterns: repeat the NAME, or part the patterns with commas. * stands for any run of characters.
label:KEY=PATTERN and annotation:KEY=PATTERN match the labels and annotations of namespaces.`,
		Example: "  kubewitness silence add namespace=staging --for 2h --reason 'tearing it down'\n" +
			"  kubewitness silence add 'user=system:serviceaccount:ci:*' rule=bulk-delete --for 7d --reason 'runner migration'",
		Args: needsArgs("give a matcher, such as namespace=staging"), ValidArgsFunction: completeFrom(matcherCandidates),
	}
	var req silence.Request
	output, flags := addOutputFlag(cmd), cmd.Flags()
	flags.StringVar(&req.Duration, "for", "1h", "how long it lasts: a `duration` such as 90m or 7d")
	until := flags.String("until", "", "when it ends: a `time` such as 2026-01-31T12:00:00Z, or a date, which includes that day")
	flags.StringVar(&req.Reason, "reason", "", "why (required)")
	flags.StringVar(&req.Author, "author", "", "who is asking (default: your login name)")
	flags.BoolVar(&req.Matchers.Exact, "exact", false, "take * and commas as ordinary characters")
	cmd.MarkFlagsMutuallyExclusive("for", "until")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := parseMatchers(&req.Matchers, args); err != nil {
			return err
		}
		if strings.TrimSpace(req.Reason) == "" {
			return errors.New("give a --reason, for whoever wonders later why it was quiet")
		}
		if *until != "" {
			req.Duration = ""
			if req.Until, err = text.ParseEnd(*until); err != nil {
				return fmt.Errorf("--until: %w", err)
			}
		}
		if req.Author == "" {
			me, err := user.Current()
			if err != nil {
				return fmt.Errorf("give an --author, since your login name is not known: %w", err)
			}
			req.Author = me.Username
		}
		if err := checkMatchers(cmd.Context(), admin, &req.Matchers); err != nil {
			return err
		}
		var added silence.Silence
		if err := admin.do(cmd.Context(), http.MethodPost, silence.Path, req, &added); err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), added)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Plain(fmt.Sprintf("Added silence %s: %s until %s.", added.ID, added.Matchers, added.Until.UTC().Format(timeLayout))))
		return err
	}
	return cmd
}

// checkMatchers refuses a misspelt cluster or rule, with which a silence would silence nothing.
func checkMatchers(ctx context.Context, admin *adminClient, m *silence.Matchers) error {
	names, _ := admin.remote().Names(ctx) // With no names all pass, and adding the silence says what is wrong.
	var errs []error
	for _, cluster := range m.Clusters {
		errs = append(errs, names.CheckCluster(cluster))
	}
	for _, rule := range m.Rules {
		errs = append(errs, names.CheckRule(rule))
	}
	return errors.Join(errs...)
}

func parseMatchers(m *silence.Matchers, args []string) error {
	lists := map[string]*[]string{
		"cluster": &m.Clusters, "rule": &m.Rules, "severity": &m.Severities,
		"namespace": &m.Namespaces, "user": &m.Users, "incident": &m.Incidents,
	}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch {
		case value == "" || strings.HasPrefix(value, "~") || strings.HasPrefix(value, "="):
			return fmt.Errorf("%q: want NAME=PATTERN, such as namespace=staging or 'namespace=ci-*'", arg)
		case strings.HasPrefix(name, "label:"), strings.HasPrefix(name, "annotation:"):
			if err := addMetadataMatcher(m, name, value); err != nil {
				return fmt.Errorf("%q: %w", arg, err)
			}
		case lists[name] == nil:
			return fmt.Errorf("%q: unknown matcher; %s", arg, text.Choices(name, []string{"cluster", "rule", "severity", "namespace", "user", "incident", "label:KEY", "annotation:KEY"}))
		case m.Exact:
			*lists[name] = append(*lists[name], value)
		default:
			for pattern := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				*lists[name] = append(*lists[name], strings.TrimSpace(pattern))
			}
			if len(*lists[name]) == 0 {
				return fmt.Errorf("%q has no pattern", arg)
			}
		}
	}
	return nil
}

// addMetadataMatcher takes a name such as "label:team".
func addMetadataMatcher(m *silence.Matchers, name, pattern string) error {
	kind, key, _ := strings.Cut(name, ":")
	patterns := &m.NamespaceLabels
	if kind == "annotation" {
		patterns = &m.NamespaceAnnotations
	}
	_, repeated := (*patterns)[key]
	switch {
	case key == "":
		return fmt.Errorf("want a key after the colon, such as %s:team=payments", kind)
	case repeated, kind == "label" && strings.Contains(pattern, ","):
		return errors.New("a key takes one pattern; add a silence for each")
	case *patterns == nil:
		*patterns = map[string]string{}
	}
	(*patterns)[key] = pattern
	return nil
}

func silenceList(admin *adminClient) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the silences in force", Args: cobra.NoArgs}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var list silence.List
		if err := admin.do(cmd.Context(), http.MethodGet, silence.Path, nil, &list); err != nil {
			return err
		}
		if *output == asJSON {
			return printJSON(cmd.OutOrStdout(), list)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		if len(list.Silences) == 0 {
			printCells(table, "No silence is in force.")
		} else {
			printCells(table, "ID", "UNTIL (UTC)", "MATCHERS", "AUTHOR", "REASON")
		}
		for _, s := range list.Silences {
			printCells(table, s.ID, s.Until.UTC().Format(time.DateTime), s.Matchers.String(), wording.Marker(wording.Silencer(s.By, s.Author)), s.Reason)
		}
		return table.Flush()
	}
	return cmd
}

func silenceRemove(admin *adminClient) *cobra.Command {
	return &cobra.Command{
		Use: "remove ID...", Aliases: []string{"rm"}, Short: "End silences now",
		Args: needsArgs("give a silence's ID; kubewitness silence list shows them"), ValidArgsFunction: completeFrom(silenceCandidates),
		RunE: func(cmd *cobra.Command, ids []string) error {
			var errs []error
			for _, id := range ids {
				err := admin.do(cmd.Context(), http.MethodDelete, silence.Path+"/"+url.PathEscape(id), nil, nil)
				if errs = append(errs, err); err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Removed silence %s.\n", text.Plain(id))
				}
			}
			return errors.Join(errs...)
		},
	}
}
