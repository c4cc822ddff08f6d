package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Print the smallest audit policy that the rules and restoring need",
		Example: "  kubewitness policy --config kubewitness.yaml > audit-policy.yaml",
		Args:    cobra.NoArgs,
	}
	configFile := addConfigFlag(cmd)
	restore := cmd.Flags().String("restore", "", "with --restore=configmaps, also log the bodies of ConfigMaps, so that they can be restored without cluster access")
	cmd.Flags().Lookup("restore").NoOptDefVal = "objects"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, set, err := loadRules(*configFile)
		if err != nil {
			return err
		}
		var policy []byte
		switch *restore {
		case "", "objects":
			policy = set.Policy()
		case "configmaps":
			policy = set.PolicyWithConfigMaps()
		default:
			return errors.New("want --restore=configmaps; the bodies of Secrets are never logged")
		}
		_, err = cmd.OutOrStdout().Write(policy)
		return err
	}
	return cmd
}
