package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
)

// sourceFlags choose where a question is put: to the running daemon, or to log files.
type sourceFlags struct {
	admin      *adminClient
	files      *[]string
	configFile *string
	// edits, if set, is given the logs' bodies as they go past.
	edits *logEdits
}

func addSourceFlags(cmd *cobra.Command) *sourceFlags {
	return &sourceFlags{
		admin:      addAdminFlags(cmd),
		files:      cmd.Flags().StringArray("file", nil, "read this audit `log` or folder, - for standard input; may be repeated"),
		configFile: cmd.Flags().String("config", "", "with --file, the config `file` whose rules and exceptions apply"),
	}
}

func (s *sourceFlags) fromFiles() bool { return len(*s.files) > 0 }

// open gives a reader, and the time at which ages are measured: the present, or the end of the logs.
// Of the logs' deletions and writes it keeps only those that only asks for.
func (s *sourceFlags) open(cmd *cobra.Command, only history.Query) (lookup.Reader, time.Time, error) {
	if !s.fromFiles() {
		if *s.configFile != "" {
			return nil, time.Time{}, errors.New("--config applies only with --file; --server gives the daemon's address")
		}
		return namingGaps(cmd, s.admin.reader()), time.Now(), nil
	}
	_, set, err := loadRules(*s.configFile)
	if err != nil {
		return nil, time.Time{}, err
	}
	return lookUpLogs(cmd, set, *s.files, only, s.edits)
}

// reader asks the daemon.
func (c *adminClient) reader() lookup.Reader {
	return lookup.Checked{Reader: c.remote(), Names: c.remote().Names}
}

func (c *adminClient) remote() lookup.Remote {
	return func(ctx context.Context, path string, answer any) error {
		return c.do(ctx, http.MethodGet, path, nil, answer)
	}
}

// nothingFound says that an answer is empty, and where we looked.
func (s *sourceFlags) nothingFound(what string, since, until time.Time) string {
	switch {
	case !until.IsZero():
		return fmt.Sprintf("No %s in that period.", what)
	case since.IsZero() && s.fromFiles():
		return fmt.Sprintf("No %s in the log.", what)
	case since.IsZero():
		return fmt.Sprintf("No %s in the daemon's history.", what)
	}
	return fmt.Sprintf("No %s since %s. --since looks further back.", what, since.UTC().Format(timeLayout))
}

// truncatedNote ends a list that its limit has cut short.
const truncatedNote = "There are older ones too; raise --limit or narrow the question."

func checkLimit(limit int) error {
	if limit < 1 {
		return errors.New("--limit: want 1 or more")
	}
	return nil
}
