// Package cli is the command line: a file per command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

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
		return 1
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubewitness",
		Short:         "Tells you who is deleting things in your Kubernetes cluster",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		actionsCommand(), activityCommand(), alertsCommand(), checkCommand(), demoCommand(), incidentsCommand(),
		kubeconfigCommand(), policyCommand(), replayCommand(), restoreCommand(), serveCommand(), silenceCommand(), testCommand(), versionCommand(), whoCommand(),
	)
	return root
}
