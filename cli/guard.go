package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/guard"
)

func guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Print the admission policies that refuse deletions",
		Long: "Prints the policies for the guard and for holds. They need Kubernetes 1.30, and work without the daemon.\n" +
			"They do nothing until something has the label kubewitness/guard, or someone holds an incident.",
		Example: "  kubewitness guard | kubectl apply -f -\n  kubectl label namespace shop kubewitness/guard=enforce",
		Args:    cobra.NoArgs,
	}
	where := cmd.Flags().String("holds", guard.DefaultHolds, "the ConfigMap for holds, as `NAMESPACE/NAME`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		holds, err := guard.ParseConfigMap(*where)
		if err != nil {
			return fmt.Errorf("--holds: %w", err)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), guard.Manifests(holds))
		return err
	}
	return cmd
}
