package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/cli/internal/demo"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// demoSteps is how many next steps the demo shows. They are about a cluster that the reader does not have.
const demoSteps = 2

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Play three recorded incidents through a real daemon, and show what it makes of them",
		Example: "  kubewitness demo\n  kubewitness demo --keep-open",
		Args:    cobra.NoArgs,
	}
	keepOpen := cmd.Flags().Bool("keep-open", false, "leave the daemon running until Ctrl-C, to look at its web pages")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		page := terminal.NewPage(cmd.OutOrStdout())
		page.Wrap("", "Starting a daemon in a temporary directory. Audit logs from a real control plane go to its webhook, "+
			"and these are the incidents that come out on NATS.")
		d, err := demo.Start(cmd.Context())
		if err != nil {
			return err
		}
		defer d.Stop()
		for _, act := range demo.Acts {
			page.Line("")
			page.Wrap("# ", act.Title)
			page.Line("")
			if err := page.Flush(); err != nil {
				return err
			}
			in, err := d.Play(cmd.Context(), act)
			if err != nil {
				return err
			}
			in.NextSteps = in.NextSteps[:min(len(in.NextSteps), demoSteps)]
			report.NewIncident(&lookup.Story{Incident: in}, time.Now()).WriteBrief(page)
			if act.Undo {
				if err := showUndo(cmd.Context(), page, d, &in); err != nil {
					return err
				}
			}
		}
		page.Line("")
		if !*keepOpen {
			page.Line("Next:")
			page.Line("  kubewitness demo --keep-open   # the same incidents as web pages")
			page.Line("  kubewitness replay FILE        # an audit log of your own")
			page.Line("  kubewitness serve              # your cluster")
			return page.Flush()
		}
		page.Line("The web pages are at " + d.AdminURL() + "/ until you press Ctrl-C. In another terminal, try:")
		page.Line("  $ export KUBEWITNESS_SERVER=" + d.AdminURL())
		page.Line("  $ kubewitness incidents")
		if err := page.Flush(); err != nil {
			return err
		}
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}

// showUndo asks the demo's daemon for an incident's manifests, as restore does, and shows the start of one.
func showUndo(ctx context.Context, page *terminal.Page, d *demo.Demo, in *incident.Incident) error {
	const shownLines = 6
	admin := &adminClient{server: d.AdminURL(), tokenFile: d.TokenFile()}
	var manifests []restore.Printed
	advice, err := admin.remote().Restore(ctx, lookup.RestoreQuery{Incident: in.ID}, func(m restore.Printed) { manifests = append(manifests, m) })
	if err != nil {
		return err
	}
	page.Line("")
	page.Wrap("# ", "The daemon kept the objects as they went by, so one command undoes it")
	page.Line("")
	page.Line("  $ kubewitness restore --incident " + in.ID + " | kubectl apply -f -")
	outlook := restore.Outlook{Cannot: advice.Missing}
	for _, m := range manifests {
		outlook.Can = append(outlook.Can, m.Ref)
	}
	page.Wrap("  ", outlook.Sentence(in)+". One of the manifests begins:")
	if i := slices.IndexFunc(manifests, func(m restore.Printed) bool { return m.Resource == kube.Deployments.Name }); i >= 0 {
		lines := strings.Split(manifests[i].YAML, "\n")
		for _, line := range lines[:min(len(lines), shownLines)] {
			page.Line("    " + line)
		}
	}
	return nil
}
