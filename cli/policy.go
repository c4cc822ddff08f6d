package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Print the smallest audit policy that the rules need",
		Example: "  kubewitness policy --config kubewitness.yaml > audit-policy.yaml",
		Args:    cobra.NoArgs,
	}
	configFile := addConfigFlag(cmd)
	restore := cmd.Flags().String("restore", "", "also log the bodies that restore needs; --restore=configmaps adds those of ConfigMaps")
	cmd.Flags().Lookup("restore").NoOptDefVal = "objects"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, set, err := loadRules(*configFile)
		if err != nil {
			return err
		}
		var policy []byte
		switch *restore {
		case "":
			policy = set.Policy()
		case "objects", "configmaps":
			policy = set.PolicyForRestoring(*restore == "configmaps")
		default:
			return errors.New("--restore: give it alone, or as --restore=configmaps; the bodies of Secrets are never logged")
		}
		_, err = cmd.OutOrStdout().Write(policy)
		return err
	}
	return cmd
}
