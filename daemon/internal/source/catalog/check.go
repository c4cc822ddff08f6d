package catalog

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/firehose"
	"github.com/kubewitness/kubewitness/internal/text"
)

// outcome is what the check of one source found.
type outcome struct {
	name, found string
	err         error
}

// Check tries all sources at once, and writes a line for each. It fails if any of them does.
func Check(ctx context.Context, sources map[string]config.Source, needs []policy.Need, out io.Writer) error {
	entries := List(sources, func() []policy.Need { return needs })
	outcomes := make([]outcome, len(entries))
	var running sync.WaitGroup
	for i, entry := range entries {
		running.Go(func() {
			found, err := entry.Source.Check(ctx)
			outcomes[i] = outcome{entry.Name, found, err}
		})
	}
	running.Wait()
	for name := range sources {
		if settings := sources[name].Firehose; settings != nil {
			found, err := firehose.Check(*settings)
			outcomes = append(outcomes, outcome{name, found, err})
		}
	}

	slices.SortFunc(outcomes, func(a, b outcome) int { return strings.Compare(a.name, b.name) })
	var failed []string
	for _, o := range outcomes {
		if o.err == nil {
			fmt.Fprintf(out, "ok: source %s %s\n", o.name, o.found)
			continue
		}
		failed = append(failed, o.name)
		fmt.Fprintf(out, "failed: source %s: %s\n", o.name, source.Explain(o.err))
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s cannot be read: %s", text.Count(len(failed), "sources"), text.List(failed, 5))
	}
	return nil
}
