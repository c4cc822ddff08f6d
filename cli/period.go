package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/text"
)

// periodFlags are --since and --until.
type periodFlags struct {
	since, until string
	// usual is how far back the daemon is asked to look when --since is not given.
	usual string
}

// addPeriodFlags comes after addSourceFlags, in a command that has both.
func addPeriodFlags(cmd *cobra.Command, usual string) *periodFlags {
	p := &periodFlags{usual: usual}
	defaults := usual
	if cmd.Flags().Lookup("file") != nil {
		defaults += "; with --file, the whole log"
	}
	cmd.Flags().StringVar(&p.since, "since", "", "from this `time`: a duration such as 2h or 7d, a date, or a date and time in UTC (default "+defaults+")")
	cmd.Flags().StringVar(&p.until, "until", "", "up to this `time`; a plain date includes that day")
	return p
}

// parse gives the period's two ends, where a zero time leaves an end open. Without --since the period
// has its usual length, unless everything is wanted, as it is from files.
func (p *periodFlags) parse(everything bool) (since, until time.Time, err error) {
	if until, err = text.ParseUntil(p.until); err != nil {
		return since, until, fmt.Errorf("--until: %w", err)
	}
	if p.since == "" && !everything {
		length, err := text.ParseDuration(p.usual)
		return cmp.Or(until, time.Now()).Add(-length), until, err
	}
	if since, err = parseSince(p.since); err != nil {
		return since, until, err
	}
	if !until.IsZero() && until.Before(since) {
		return since, until, errors.New("--until is earlier than --since")
	}
	return since, until, nil
}

func parseSince(s string) (time.Time, error) {
	t, err := text.ParseSince(s)
	if err != nil {
		return t, fmt.Errorf("--since: %w", err)
	}
	return t, nil
}
