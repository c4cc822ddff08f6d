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
	"github.com/kubewitness/kubewitness/rules/wording"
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
				return cmp.Or(printJSON(cmd.OutOrStdout(), result), holdFailure(result))
			}
			return cmp.Or(printHold(cmd.OutOrStdout(), result), holdFailure(result))
		}
	}
	return []*cobra.Command{hold, release}
}

func printHold(w io.Writer, r api.HoldResult) error {
	scope := fmt.Sprintf("deletions by %s in %s", text.List(r.Accounts, 5), text.List(r.Namespaces, 10))
	var lines []string
	switch {
	case r.State == api.HoldReleased:
		lines = []string{"Released: " + scope + " go through again."}
	case r.State == api.HoldManual && r.Undo == "":
		lines = []string{"To lift the hold, run this against cluster " + r.Cluster + ":", "  " + r.Command}
	case r.State == api.HoldManual:
		lines = []string{"To refuse " + scope + ", run this against cluster " + r.Cluster + ":", "  " + r.Command, "That hold will not end by itself. To lift it:", "  " + r.Undo}
	case r.State == api.HoldInForce:
		lines = []string{"Held: the apiserver refuses " + scope + " until " + wording.Time(r.Until) + " UTC.", "To lift it sooner: kubewitness incidents release " + r.Incident}
	default:
		lines = []string{"Stored, but not seen to work: a hold on " + scope + " until " + wording.Time(r.Until) + " UTC."}
	}
	for i := range lines {
		lines[i] = text.Plain(lines[i])
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

func holdFailure(r api.HoldResult) error {
	switch r.State {
	case api.HoldManual:
		return errors.New("nothing was changed: " + r.Reason)
	case api.HoldUnconfirmed:
		return errors.New("the deletions may go on: " + r.Reason)
	default:
		return nil
	}
}
