package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/audit/policy/evaluate"
	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/yamlfile"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/sinks"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [RULE-FILE...]",
		Short: "Check the config, the rules, the sources, an audit policy or the sinks",
		Example: "  kubewitness check --config kubewitness.yaml\n  kubewitness check my-rules.yaml\n" +
			"  kubewitness check --policy /etc/kubernetes/audit-policy.yaml\n  kubewitness check --send-test",
	}
	configFile := addConfigFlag(cmd)
	policyFile := cmd.Flags().String("policy", "", "tell which rules this audit policy `file` blinds or weakens; fails if it blinds any")
	sendTest := cmd.Flags().Bool("send-test", false, "send a test alert to each sink")
	offline := cmd.Flags().Bool("offline", false, "do not try the config's files and sources")
	cmd.RunE = func(cmd *cobra.Command, ruleFiles []string) error {
		cfg, set, err := loadRules(*configFile, ruleFiles...)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "ok: the config and %s are valid\n", text.Count(len(set.Names()), "rules"))
		if *policyFile != "" {
			if err := checkPolicy(out, set, *policyFile); err != nil {
				return err
			}
		}
		var sourcesErr, sinksErr error
		if !*offline {
			// This is no failure, since people also check a config on another machine than the daemon's.
			if err := daemon.CheckFiles(cfg); err != nil {
				fmt.Fprintln(out, "warning: serve would not start on this machine:", text.Lines(err.Error()))
			}
			sourcesErr = daemon.CheckSources(cmd.Context(), cfg, set, out)
		}
		if *sendTest {
			sinksErr = sinks.SendTest(cmd.Context(), cfg, out)
		}
		return errors.Join(sourcesErr, sinksErr)
	}
	return cmd
}

func checkPolicy(w io.Writer, set *rules.Set, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if data, err = yamlfile.Text(file, data); err != nil {
		return err
	}
	report, err := evaluate.Policy(data, set.Needs())
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	var blind []string
	for _, f := range report.Findings {
		verdict := "weakened"
		if f.Blind {
			verdict, blind = "blind", append(blind, f.Rule)
		}
		fmt.Fprintf(w, "%s: %s\n  %s\n", verdict, f.Rule, strings.Join(f.Reasons, "\n  "))
	}
	if len(report.Exposed) > 0 {
		fmt.Fprintf(w, "warning: it logs the bodies of %s, which hold credentials\n", text.List(report.Exposed, 3))
	}
	printRestorable(w, report.Restorable)
	if len(blind) > 0 {
		return fmt.Errorf("%s blinds %s; `kubewitness policy` prints one that does not", file, text.List(blind, 5))
	}
	if len(report.Findings) == 0 {
		fmt.Fprintln(w, "ok: the policy gives every rule all that it needs")
	}
	return nil
}

// printRestorable says what the restore command could give back from a log written under a policy.
func printRestorable(w io.Writer, r evaluate.Restorable) {
	say := func(verdict string, kinds []string) {
		if len(kinds) > 0 {
			fmt.Fprintf(w, "restore: %s %s\n", verdict, text.List(kinds, len(kinds)))
		}
	}
	say("could give back", r.Whole)
	say("may have only an old body of", r.Partly)
	say("has no writes to go by for", r.Not)
	switch lacking := slices.Concat(r.Partly, r.Not); {
	case slices.Equal(lacking, []string{"configmaps"}):
		fmt.Fprintln(w, "restore: cluster access gives the vault those, and `kubewitness policy --restore=configmaps` logs those too")
	case len(lacking) > 0:
		fmt.Fprintln(w, "restore: `kubewitness policy` logs what it needs, but for ConfigMaps; cluster access gives the vault what a policy leaves out")
	}
}
