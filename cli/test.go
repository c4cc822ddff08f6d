package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/product/ruletest"
	"github.com/kubewitness/kubewitness/internal/text"
)

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test FILE...",
		Short:   "Run rule tests: events in, alerts expected",
		Example: "  kubewitness test rules/*_test.yaml",
		Args:    needsArgs("give a file of rule tests"),
	}
	configFile := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		out, passed, failed := cmd.OutOrStdout(), 0, 0
		for _, file := range files {
			results, err := ruletest.Run(cmd.Context(), file, *configFile)
			if err != nil {
				return err
			}
			for i, r := range results {
				verdict := "FAIL"
				if len(r.Faults) == 0 {
					verdict, passed = "ok", passed+1
				} else {
					failed++
				}
				fmt.Fprintf(out, "%-4s  %s\n", verdict, text.Plain(file+": "+cmp.Or(r.Test.Name, fmt.Sprint("test ", i+1))))
				for _, fault := range r.Faults {
					fmt.Fprintf(out, "      %s\n", text.Plain(fault))
				}
			}
		}
		fmt.Fprintf(out, "%d passed, %d failed\n", passed, failed)
		if failed > 0 {
			return fmt.Errorf("%s failed", text.Count(failed, "tests"))
		}
		return nil
	}
	return cmd
}
