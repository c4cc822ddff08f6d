package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// incidentActionCommands are the subcommands of incidents by which a person says something about one.
func incidentActionCommands(admin *adminClient) []*cobra.Command {
	acknowledge := actCommand(admin, incident.Acknowledge, "Acknowledged", "Say that you are looking at an incident", "restoring from backup")
	acknowledge.Aliases = []string{"ack"}
	return []*cobra.Command{
		acknowledge,
		actCommand(admin, incident.Close, "Closed", "Say that an incident is dealt with", "restored; the script is fixed"),
		actCommand(admin, incident.MarkExpected, "Marked as expected", "Say that an incident was planned work", "tearing down the old staging"),
	}
}

func actCommand(admin *adminClient, action incident.Action, done, short, exampleNote string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     string(action) + " ID...",
		Short:   short,
		Long:    short + ". The start of an ID will do.\nThe action log keeps it under the name of your token; kubewitness actions shows that log.",
		Example: fmt.Sprintf("  kubewitness incidents %s 3f2a9c --note '%s'", action, exampleNote),
		Args:    needsArgs("give an incident's ID; kubewitness incidents lists them"),
	}
	var request api.ActionRequest
	output := addOutputFlag(cmd)
	cmd.Flags().StringVar(&request.Note, "note", "", "`text` for whoever reads the incident later")
	cmd.Flags().StringVar(&request.Author, "author", "", "your `name`, which is kept as a claim (default: your login name)")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if me, err := user.Current(); err == nil && !cmd.Flags().Changed("author") {
			request.Author = me.Username
		}
		var errs []error
		for _, id := range ids {
			if id == "" {
				errs = append(errs, errors.New("an incident's ID cannot be empty"))
				continue
			}
			var result incident.Incident
			err := admin.do(cmd.Context(), http.MethodPost, "/api/v1/incidents/"+url.PathEscape(id)+"/"+string(action), request, &result)
			if err == nil && *output == asJSON {
				err = printJSON(cmd.OutOrStdout(), result)
			} else if err == nil {
				err = printActed(cmd.OutOrStdout(), done, action, &result)
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	}
	return cmd
}

func printActed(w io.Writer, done string, action incident.Action, result *incident.Incident) error {
	line := text.Plain(fmt.Sprintf("%s: %s, %s", done, result.ID, result.Title))
	if actions.MarkOf(result, action) == nil {
		line += "\nThe action is on disk, and will show in the incident when the daemon has caught up."
	}
	_, err := fmt.Fprintln(w, line)
	return err
}
