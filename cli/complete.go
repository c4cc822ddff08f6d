package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// The shell completes IDs, clusters and rules by asking the daemon.
const (
	completionTime = 2 * time.Second
	maxCompletions = 200
)

// candidates lists what a word can be.
type candidates func(context.Context, *adminClient) ([]cobra.Completion, error)

var flagCandidates = map[string]candidates{"cluster": clusterCandidates, "rule": ruleCandidates, "incident": incidentCandidates}

// addCompletions goes through every command that can ask the daemon, so that a new one gets them too.
func addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
	if cmd.Flag("server") == nil {
		return
	}
	for name, list := range flagCandidates {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, completeFrom(list)) // It fails only if the flag has its own.
		}
	}
	if cmd.ValidArgsFunction == nil && (cmd.Name() == "incidents" || cmd.Parent().Name() == "incidents") {
		cmd.ValidArgsFunction = completeFrom(incidentCandidates)
	}
}

func completeFrom(list candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		// A shell has nowhere to show an error, so a daemon that does not answer offers nothing.
		found, _ := list(ctx, &adminClient{server: cmd.Flag("server").Value.String(), tokenFile: cmd.Flag("token-file").Value.String()})
		return slices.DeleteFunc(found, func(c cobra.Completion) bool { return !strings.HasPrefix(c, typed) }),
			cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// described offers an ID with a title. Titles come from audit events, and some shells' completion expands
// what it is given, so only harmless characters are kept.
func described(id, title string) cobra.Completion {
	return cobra.CompletionWithDesc(id, strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("@.,:/=_-", r) {
			return r
		}
		return ' '
	}, text.Cut(title, 100)))
}

func clusterCandidates(ctx context.Context, c *adminClient) ([]cobra.Completion, error) {
	names, err := c.remote().Names(ctx)
	return names.Clusters, err
}

func ruleCandidates(ctx context.Context, c *adminClient) ([]cobra.Completion, error) {
	names, err := c.remote().Names(ctx)
	return names.Rules, err
}

func incidentCandidates(ctx context.Context, c *adminClient) (found []cobra.Completion, err error) {
	list, err := c.remote().Incidents(ctx, lookup.IncidentQuery{Limit: maxCompletions})
	for i := range list.Incidents {
		found = append(found, described(list.Incidents[i].ID, list.Incidents[i].Title))
	}
	return found, err
}

func alertCandidates(ctx context.Context, c *adminClient) (found []cobra.Completion, err error) {
	list, err := c.remote().Alerts(ctx, lookup.AlertQuery{Since: time.Now().AddDate(0, 0, -7), Limit: maxCompletions})
	for i := range list.Alerts {
		found = append(found, described(list.Alerts[i].ID, list.Alerts[i].Summary))
	}
	return found, err
}

func silenceCandidates(ctx context.Context, c *adminClient) (found []cobra.Completion, err error) {
	var list silence.List
	err = c.do(ctx, http.MethodGet, silence.Path, nil, &list)
	for _, s := range list.Silences {
		found = append(found, described(s.ID, s.Matchers.String()))
	}
	return found, err
}

// matcherCandidates are those of a silence, such as "rule=bulk-delete".
func matcherCandidates(ctx context.Context, c *adminClient) (found []cobra.Completion, err error) {
	for _, name := range slices.Sorted(maps.Keys(flagCandidates)) {
		values, err := flagCandidates[name](ctx, c)
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			found = append(found, name+"="+value)
		}
	}
	return found, nil
}
