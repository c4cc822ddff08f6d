package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [RESOURCE[/NAME]] --file LOG...",
		Short: "Print manifests for what was deleted, from the bodies in audit logs",
		Long: `Prints each lost object as it was just before its deletion, ready for kubectl apply.
Standard error says what cannot be restored, and why. No cluster is read or changed.`,
		Example: "  kubewitness restore -n shop --file audit.log > shop.yaml\n  kubewitness restore deployment/web -n shop --file logs/\n" +
			"  kubewitness restore --incident 3f9a1c --file logs/ | kubectl apply -f -",
		Args: cobra.MaximumNArgs(2),
	}
	var q restore.Query
	configFile, admin, flags := addConfigFlag(cmd), addAdminFlags(cmd), cmd.Flags()
	flags.StringVarP(&q.Namespace, "namespace", "n", "", "only what this `namespace` lost")
	id := flags.String("incident", "", "only what the incident with this `ID` removed or scaled down")
	cluster := flags.String("cluster", "", "the `cluster` to restore, if the logs hold several; or the daemon's name for it, with --incident")
	paths := flags.StringArray("file", nil, "read this audit `log` or folder, - for standard input; may be repeated")
	period := addPeriodFlags(cmd, "")
	flags.Lookup("since").Usage = "only what was deleted from this `time` on: a duration such as 2h or 7d, a date, or a date and time in UTC"
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(*paths) == 0 {
			return errors.New("give the audit logs with --file: the daemon stores no bodies, so only they have the objects\n" +
				"An apiserver writes them at its --audit-log-path. For EKS, GKE or AKS, export them from the cloud's log")
		}
		q.Resource, q.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
		if q.Since, q.Until, err = period.parse(true); err != nil {
			return err
		}
		scope := restore.NewScope(q)
		if *id != "" {
			story, err := findIncident(cmd, *configFile, admin, *paths, *cluster, *id)
			if err != nil {
				return err
			}
			scope.LimitToIncident(&story.Incident, story.Timeline.Objects)
			*cluster = story.Cluster
		}
		plan, err := planRestore(cmd, scope, *paths, *cluster, *id != "")
		if err != nil {
			return err
		}
		printAdvice(cmd.ErrOrStderr(), plan)
		printManifests(cmd.OutOrStdout(), plan.Manifests)
		return nil
	}
	return cmd
}

// findIncident looks for an incident in the logs, and then asks the daemon, whose rules or longer
// memory may have given it another ID. It leaves standard input ready to be read again.
func findIncident(cmd *cobra.Command, configFile string, admin *adminClient, paths []string, cluster, id string) (lookup.Story, error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return lookup.Story{}, fmt.Errorf("--incident reads the logs twice, and %s can be read only once; save it to a file, or pipe it to --file -", path)
		}
	}
	_, set, err := loadRules(configFile)
	if err != nil {
		return lookup.Story{}, err
	}
	rewind := keepInput(cmd)
	// An incident's ID depends on its cluster's name, which an apiserver's own log does not give.
	replay := logReplay{set: set, names: clusterNames{unnamed: cluster}, options: func(string) rules.ReplayOptions { return rules.ReplayOptions{} }}
	_, clusters, err := replay.run(cmd, paths)
	if err := errors.Join(err, rewind()); err != nil {
		return lookup.Story{}, err
	}
	var logs []*lookup.Log
	for _, c := range clusters {
		log := lookup.NewLog(c.name, history.Query{})
		log.Finish(c.result)
		logs = append(logs, log)
	}
	story, err := lookup.Follow(cmd.Context(), lookup.Join(logs), id)
	if !errors.Is(err, lookup.ErrNotFound) {
		return story, err
	}
	story, err = lookup.Follow(cmd.Context(), admin.reader(), id)
	if err != nil {
		return story, fmt.Errorf("the logs hold no incident %s (`kubewitness incidents --file` lists theirs), and the daemon did not give it: %w", id, err)
	}
	return story, nil
}

// keepInput keeps a compressed copy, in memory, of what the command reads from standard input.
// rewind makes that copy the command's standard input.
func keepInput(cmd *cobra.Command) (rewind func() error) {
	var kept bytes.Buffer
	compressor := s2.NewWriter(&kept, s2.WriterConcurrency(1))
	cmd.SetIn(io.TeeReader(cmd.InOrStdin(), compressor))
	return func() error {
		cmd.SetIn(s2.NewReader(&kept))
		return compressor.Close()
	}
}

// planRestore reads the logs, and returns the plan for the one cluster that is meant. afterReplay says
// that the logs have been read once, and that the cluster's name may be the daemon's and not the logs'.
func planRestore(cmd *cobra.Command, scope *restore.Scope, paths []string, wanted string, afterReplay bool) (*restore.Plan, error) {
	names := clusterNames{unnamed: wanted}
	clusters := map[string]*restore.Cluster{}
	summary, err := readLogs(cmd, paths, files.Options{MaxBody: restore.MaxBody}, scope.Wants, scope.Change, func(change *restore.Change) error {
		name, err := names.of(change.ManagedCluster)
		if err != nil {
			return err
		}
		if clusters[name] == nil {
			clusters[name] = restore.NewCluster(scope)
		}
		clusters[name].Add(change)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !afterReplay {
		warnOfReading(cmd, summary, "")
	}
	plans := map[string]*restore.Plan{}
	for name, cluster := range clusters {
		if plan := cluster.Plan(); !plan.IsEmpty() {
			plans[name] = plan
		}
	}
	found := slices.Sorted(maps.Keys(plans))
	switch {
	case len(found) == 0:
		return nil, errors.New("the logs show no such deletion or scale-down; they must cover the time of the loss")
	case plans[wanted] != nil:
		return plans[wanted], nil
	case len(found) == 1 && (wanted == "" || afterReplay && len(summary.ManagedClusters) == 1):
		return plans[found[0]], nil
	}
	return nil, fmt.Errorf("the logs show such losses in %s; choose one with --cluster", text.List(found, 10))
}

// printAdvice writes all that a person should read before applying the manifests.
func printAdvice(w io.Writer, plan *restore.Plan) {
	say := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(w, "%s: %s\n", label, text.Plain(line))
		}
	}
	say("first", plan.Tools...)
	if len(plan.Tools) > 0 && slices.ContainsFunc(plan.Manifests, restore.Manifest.IsClaim) {
		say("first", "Apply the volumes and claims below before you use that tool, or it will make empty ones.")
	}
	say("cannot restore", plan.Missing...)
	say("warning", plan.Warnings...)
	say("note", plan.Notes...)
	if len(plan.Manifests) > 0 {
		say("warning", "the manifests hold no Secret, but other objects may hold passwords, as in environment variables. Read them before you apply or share them.")
	}
	fmt.Fprintf(w, "%s printed; %s cannot be restored.\n", text.Count(len(plan.Manifests), "manifests"), text.Count(len(plan.Missing), "objects"))
}

func printManifests(w io.Writer, manifests []restore.Manifest) {
	for _, m := range manifests {
		fmt.Fprintf(w, "---\n# %s\n%s", text.Plain(m.Comment), m.YAML)
	}
}
