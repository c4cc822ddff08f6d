package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/internal/text"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon: take audit events from apiservers and raise alerts",
		Long: `Run the daemon. It needs no config: on first start it makes its certificates, a kubeconfig
and an audit policy in the data directory, and prints the apiserver's flags.

Flags override the config file. SIGHUP reloads the rules; SIGTERM drains and checkpoints.`,
		Example: "  kubewitness serve\n  kubewitness serve --follow /var/log/kubernetes/audit/audit.log",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.Flags().Changed("follow") {
				return errors.New("--follow takes one pattern: put it in quotes so that the shell leaves it alone, or repeat the flag")
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	load := addServerFlags(cmd, "data-dir", "listen", "url", "admin-listen", "nats-listen", "nats-url")
	cmd.MarkFlagsMutuallyExclusive("nats-listen", "nats-url")
	insecure := cmd.Flags().Bool("insecure", false, "serve plain HTTP with no credentials; loopback addresses only")
	follow := cmd.Flags().StringArray("follow", nil, "read the audit log files that this `pattern` names, as they are written and rotated; may be repeated")
	logFormat := cmd.Flags().String("log-format", "text", "text or json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		log, err := newLogger(cmd.ErrOrStderr(), *logFormat)
		if err != nil {
			return err
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("insecure") {
			cfg.Webhook.Insecure = *insecure
		}
		if len(*follow) > 0 {
			if err := cfg.Follow(*follow); err != nil {
				return err
			}
		}
		leaveRoomForProgram()
		d, err := daemon.Start(cmd.Context(), cfg, log)
		if err != nil {
			return err
		}
		defer d.Stop()
		printWhereabouts(cmd.OutOrStdout(), d, slices.Sorted(maps.Keys(cfg.Sources)))
		for {
			select {
			case <-hangups:
				d.Reload()
			case <-cmd.Context().Done():
				log.Info("stopping")
				return nil
			}
		}
	}
	return cmd
}

// leaveRoomForProgram makes GOMEMLIMIT cover the pages of the program's own file, which the runtime does not count.
var leaveRoomForProgram = sync.OnceFunc(func() {
	const programBytes = 48 << 20
	limit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(limit - min(programBytes, limit/8))
})

func newLogger(w io.Writer, format string) (*slog.Logger, error) {
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(w, nil)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, nil)), nil
	}
	return nil, fmt.Errorf("--log-format: want text or json, not %q", format)
}

func printWhereabouts(w io.Writer, d *daemon.Daemon, sources []string) {
	nats := "not listening"
	if d.NATSURL() != "" {
		nats = d.NATSURL() + " (subjects kubewitness.incidents.> and kubewitness.alerts.>)"
	}
	fmt.Fprintf(w, `kubewitness is running.

  webhook  %s
  admin    %s (web pages, /metrics, /readyz, /api/v1/incidents)
  NATS     %s
`, d.WebhookURL(), d.AdminURL(), nats)
	start := "Start kube-apiserver"
	if len(sources) > 0 {
		fmt.Fprintf(w, "  sources  %s\n", text.List(sources, 10))
		start = "To use the webhook as well, start kube-apiserver"
	}
	fmt.Fprintf(w, `
%s with these flags:

  --audit-policy-file=%s
  --audit-webhook-config-file=%s
  --audit-webhook-batch-max-wait=1s
  --audit-webhook-truncate-enabled=true
  --audit-webhook-truncate-max-event-size=268435456
  --audit-webhook-truncate-max-batch-size=268435456

Without the last three, one server-side apply sent as YAML can lose its whole batch.

`, start, text.Shell(d.AuditPolicy()), text.Shell(d.Kubeconfig()))
}
