package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [RESOURCE[/NAME]]",
		Short: "Print manifests for what was deleted, or for objects as they were",
		Long: `Prints each lost object as it was just before its deletion, ready for kubectl apply.
The bodies come from the daemon's vault, or from audit logs with --file.
Standard error says what cannot be restored, and why. No cluster is changed.
It fails if no loss matches, or if things are lost and it can print none of them.

An object loses its status, its owner references and whatever else Kubernetes assigned to it.
A workload that was scaled down gets its earlier count. A Service keeps the cluster IP and node ports that its
author chose, or all its node ports if its creation was not seen. A deleted namespace comes with what the same user
deleted in it in the 15 minutes before. With --at, a node keeps what it says of itself now.

A claim is printed with its volume if that was retained, and not at all if that was deleted or has another claim.
If the volume is known only by name, the claim stays Pending until you run the command that is shown.`,
		Example: "  kubewitness restore --incident 3f9a1c | kubectl apply -f -\n  kubewitness restore -n shop --since 2h > shop.yaml\n" +
			"  kubewitness restore deployment/web -n shop --at 30m | kubectl replace -f -\n  kubewitness restore -n shop --file logs/",
		Args: cobra.MaximumNArgs(2),
	}
	var q lookup.RestoreQuery
	configFile, admin, flags := addConfigFlag(cmd), addAdminFlags(cmd), cmd.Flags()
	flags.StringVarP(&q.Namespace, "namespace", "n", "", "only what this `namespace` lost")
	flags.StringVar(&q.Incident, "incident", "", "only what the incident with this `ID` removed or scaled down")
	flags.StringVar(&q.Cluster, "cluster", "", "the `cluster` to restore, if there are several")
	at := flags.String("at", "", "print objects as they were at this `time`, deleted or not: a duration such as 30m, or a date and time in UTC")
	paths := flags.StringArray("file", nil, "read this audit `log` or folder in place of the vault, - for standard input; may be repeated")
	flags.Bool("definitions", false, "print only the lost definitions of custom resources, which kubectl must make before their objects")
	period := addPeriodFlags(cmd, "")
	flags.Lookup("since").Usage = "only what was deleted from this `time` on: a duration such as 2h or 7d, a date, or a date and time in UTC"
	cmd.MarkFlagsMutuallyExclusive("at", "since")
	cmd.MarkFlagsMutuallyExclusive("at", "until")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		q.Resource, q.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
		if q.Since, q.Until, err = period.parse(true); err != nil {
			return err
		}
		if q.At, err = text.ParseSince(*at); err != nil {
			return fmt.Errorf("--at: %w", err)
		}
		again := rerunOf(cmd)
		if len(*paths) == 0 {
			// The vault has every deletion of the last month, and most of those were meant.
			if q.Resource+q.Namespace+q.Incident == "" && q.Since.IsZero() {
				return errors.New("say what to restore: --incident ID, -n NAMESPACE, RESOURCE/NAME or --since TIME")
			}
			return restoreFromVault(cmd, admin, q, again)
		}
		// Nearly all that is held lives to the end, so the collector's usual room to double would be wasted.
		defer debug.SetGCPercent(debug.SetGCPercent(50))
		scope := restore.NewScope(q.Query)
		if q.Incident != "" {
			story, err := findIncident(cmd, *configFile, admin, *paths, q.Cluster, q.Incident)
			if err != nil {
				return err
			}
			scope.LimitToIncident(&story.Incident, story.Timeline.Objects)
			q.Cluster = story.Cluster
		}
		plan, err := planRestore(cmd, scope, *paths, q.Cluster, q.Incident != "")
		if err != nil {
			return err
		}
		return printPlan(cmd, &plan.Advice, len(plan.Manifests), again, func(w io.Writer) error {
			plan.WriteManifests(w, func(ref incident.Ref) bool { return isPrinted(cmd, ref) })
			return nil
		})
	}
	return cmd
}

// restoreFromVault holds the manifests back, compressed, until all have come, so that kubectl never gets a part.
func restoreFromVault(cmd *cobra.Command, admin *adminClient, q lookup.RestoreQuery, again string) error {
	var held bytes.Buffer
	compressor, count := s2.NewWriter(&held, s2.WriterConcurrency(1)), 0
	advice, err := admin.remote().Restore(cmd.Context(), q, func(m restore.Printed) {
		if count++; isPrinted(cmd, m.Ref) {
			m.Write(compressor)
		}
	})
	if err := errors.Join(err, compressor.Close()); err != nil {
		return err
	}
	return printPlan(cmd, &advice, count, again, func(w io.Writer) error {
		_, err := io.Copy(w, s2.NewReader(&held))
		return err
	})
}

func onlyDefinitions(cmd *cobra.Command) bool {
	only, _ := cmd.Flags().GetBool("definitions") // The flag exists.
	return only
}

func isPrinted(cmd *cobra.Command, ref incident.Ref) bool {
	return ref.Resource == kube.Definitions.Name || !onlyDefinitions(cmd)
}

// rerunOf writes the command as it was given, for a shell.
func rerunOf(cmd *cobra.Command) string {
	args := append([]string{cmd.Name()}, cmd.Flags().Args()...)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name, value)
		}
	})
	return text.Command(cmd.Root().Name(), args)
}

// findIncident looks for an incident in the logs, and then asks the daemon, whose rules or longer
// memory may have given it another ID. It leaves standard input ready to be read again.
func findIncident(cmd *cobra.Command, configFile string, admin *adminClient, paths []string, cluster, id string) (lookup.Story, error) {
	for _, path := range paths {
		if isPipe(path) {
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
	type changesOf struct {
		cluster audit.ManagedCluster
		changes []*restore.Change
	}
	convert := func(e *audit.Event) (changesOf, bool) {
		changes := scope.Changes(e)
		return changesOf{e.ManagedCluster, changes}, len(changes) > 0
	}
	summary, err := readLogs(cmd, paths, files.Options{MaxBody: restore.MaxBody}, scope.Wants, convert, func(told changesOf) error {
		name, err := names.of(told.cluster)
		if err != nil {
			return err
		}
		if clusters[name] == nil {
			clusters[name] = restore.NewCluster(scope)
		}
		for _, change := range told.changes {
			clusters[name].Add(change)
		}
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
	case len(found) == 0 && !scope.At.IsZero():
		return nil, errors.New("the logs show no such object at that time")
	case len(found) == 0:
		return nil, errors.New("the logs show no such deletion or scale-down; they must cover the time of the loss")
	case plans[wanted] != nil:
		return plans[wanted], nil
	case len(found) == 1 && (wanted == "" || afterReplay && len(summary.ManagedClusters) == 1):
		return plans[found[0]], nil
	}
	return nil, fmt.Errorf("the logs show such losses in %s; choose one with --cluster", text.List(found, 10))
}

// printPlan writes the advice, and then the manifests. again is the command that gives them once more.
// It is an error if things are lost and none can be printed, so that a pipeline does not seem to have worked.
func printPlan(cmd *cobra.Command, advice *restore.Advice, count int, again string, writeManifests func(io.Writer) error) error {
	if onlyDefinitions(cmd) {
		return writeManifests(cmd.OutOrStdout()) // The advice comes with the run that prints the rest.
	}
	say := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", label, text.Plain(line))
		}
	}
	say("now", advice.Urgent...)
	say("first", advice.Tools...)
	for _, missing := range advice.Missing {
		say("cannot restore", missing.String())
	}
	say("warning", advice.Gaps...)
	say("warning", advice.Warnings...)
	if advice.DefinitionsFirst {
		say("warning", "kubectl cannot make a definition and its objects in one run, and says \"no matches for kind\". This does both: "+restore.InTwoRuns(again))
	}
	say("note", advice.Notes...)
	if count > 0 {
		say("warning", "the manifests hold no Secret, but other objects may hold passwords, as in environment variables. Read them before you apply or share them.")
	}
	summary := fmt.Sprintf("%s printed; %s cannot be restored", text.Count(count, "manifests"), text.Count(len(advice.Missing), "objects"))
	if count == 0 && len(advice.Missing) > 0 {
		return errors.New(summary)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), summary+".")
	out := bufio.NewWriter(cmd.OutOrStdout())
	return cmp.Or(writeManifests(out), out.Flush())
}
