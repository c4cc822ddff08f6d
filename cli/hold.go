package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
)

// holdCommands are the subcommands of incidents that stop one, and let it go on.
func holdCommands(admin *adminClient) []*cobra.Command {
	var request api.HoldRequest
	hold := &cobra.Command{
		Use:   "hold ID",
		Short: "Refuse an incident's further deletions",
		Long: "Makes the apiserver refuse deletions and evictions by the incident's accounts, in its namespaces.\n" +
			"It needs the policies of kubewitness guard, and fails unless it has seen the hold work.",
		Example: "  kubewitness incidents hold 3f2a9c --for 1h",
	}
	hold.Flags().StringVar(&request.For, "for", "", "how long it lasts, as a `duration` of up to 24h (default "+api.DefaultHold+")")
	release := &cobra.Command{Use: "release ID", Short: "Lift an incident's hold", Example: "  kubewitness incidents release 3f2a9c"}
	for _, cmd := range []*cobra.Command{hold, release} {
		output := addOutputFlag(cmd)
		cmd.Flags().StringVar(&request.Note, "note", "", "`text` for the action log")
		cmd.Flags().StringVar(&request.Author, "author", "", "your `name`, which is kept as a claim (default: your login name)")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one incident's ID; kubewitness incidents lists them")
			}
			if me, err := user.Current(); err == nil && !cmd.Flags().Changed("author") {
				request.Author = me.Username
			}
			var result api.HoldResult
			if err := admin.do(cmd.Context(), http.MethodPost, "/api/v1/incidents/"+url.PathEscape(args[0])+"/"+cmd.Name(), request, &result); err != nil {
				return err
			}
			if *output == asJSON {
				return cmp.Or(printJSON(cmd.OutOrStdout(), result), result.Failure())
			}
			return cmp.Or(printHold(cmd.OutOrStdout(), result), result.Failure())
		}
	}
	return []*cobra.Command{hold, release}
}

func printHold(w io.Writer, r api.HoldResult) error {
	lines := []string{r.Sentence()}
	if r.Command != "" {
		lines = append(lines, "  "+r.Command)
	}
	if r.Undo != "" {
		lines = append(lines, api.UndoHold, "  "+r.Undo)
	}
	if r.State == api.HoldInForce {
		lines = append(lines, "To lift it sooner: kubewitness incidents release "+r.Incident)
	}
	for i := range lines {
		lines[i] = text.Plain(lines[i])
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
