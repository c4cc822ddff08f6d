// Package cli is the command line: a file per command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Main runs the command that os.Args names and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop; a second one kills.
	context.AfterFunc(ctx, stop)
	root, out := rootCommand(), &checkedWriter{Writer: os.Stdout}
	root.SetOut(out)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = out.failure()
	}
	if err != nil {
		// Cobra indents the commands that it suggests with a tab, which Lines would show as an escape.
		message := strings.ReplaceAll(err.Error(), "\n\t", "\n  ")
		fmt.Fprintln(os.Stderr, "kubewitness:", text.Lines(strings.TrimRight(message, "\n")))
		return exitCode(err)
	}
	return 0
}

// The exit codes of a command that has failed.
const (
	exitFailed      = 1
	exitUnreachable = 3
	exitNotFound    = 4
)

// errUnreachable is the kind of an error that says nothing about the question, since the daemon could not answer it.
var errUnreachable = errors.New("no answer from the daemon")

func exitCode(err error) int {
	switch {
	case errors.Is(err, errUnreachable):
		return exitUnreachable
	case errors.Is(err, lookup.ErrNotFound):
		return exitNotFound
	}
	return exitFailed
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubewitness",
		Short: "Tells you who is deleting things in your Kubernetes cluster",
		Long: `Tells you who is deleting things in your Kubernetes cluster.

Exit codes:
  0  the command worked, even if its list is empty
  3  the daemon could not be reached, or cannot answer now
  4  no incident, alert or silence has that ID, or no cluster, rule or kind has that name
  1  any other failure`,
		Version:       versionText(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		actionsCommand(), activityCommand(), alertsCommand(), checkCommand(), demoCommand(), guardCommand(), incidentsCommand(),
		kubeconfigCommand(), policyCommand(), replayCommand(), restoreCommand(), serveCommand(), silenceCommand(), testCommand(), versionCommand(), whoCommand(),
		clustersCommand(), fillCommand(), statusCommand(),
	)
	root.SetVersionTemplate("kubewitness {{.Version}}\n")
	addCompletions(root)
	return root
}
