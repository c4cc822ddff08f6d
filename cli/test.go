package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/yamlfile"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test FILE-OR-FOLDER...",
		Short:   "Run rule tests: events in, alerts expected",
		Example: "  kubewitness test rules/mine_test.yaml\n  kubewitness test rules/",
		Args:    needsArgs("give a file of rule tests, or a folder of them"),
	}
	configFile := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := testFiles(paths)
		if err != nil {
			return err
		}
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

// testFiles replaces each folder by the tests in it. A folder with none is an error, so that a
// misnamed test cannot pass by never running.
func testFiles(paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, path)
			continue
		}
		tests, err := yamlfile.TestsInFolder(path)
		if err != nil {
			return nil, err
		}
		if len(tests) == 0 {
			return nil, fmt.Errorf("%s has no file whose name ends in _test.yaml", path)
		}
		files = append(files, tests...)
	}
	return files, nil
}
