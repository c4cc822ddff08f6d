package cli

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// logArguments gives the flags by which another command reads the same logs in the same way. There
// are none if there are no logs, or if one is standard input, which cannot be read twice.
func logArguments(paths []string, cluster, configFile string) (args []string) {
	if len(paths) == 0 || slices.Contains(paths, "-") {
		return nil
	}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	for _, path := range paths {
		add("--file", path)
	}
	add("--cluster", cluster)
	add("--config", configFile)
	return args
}

// stepsForLogs makes next steps work as printed when the incident was found in logs, which no daemon
// knows of. logs is the result of logArguments.
func stepsForLogs(steps []alert.Step, logs []string) []alert.Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		switch {
		case logs == nil:
		case step.RestoresDeletions():
			steps[i] = alert.Call("Print manifests for what is gone", slices.Concat(step.Args, logs)...)
		case step.Calls("restore"), step.Calls("who"), step.Calls("activity"), step.Calls("incidents"):
			// There --cluster picks one of a daemon's clusters, but would rename all those of a log.
			steps[i] = alert.Call(step.Text, append(without(step.Args, "--cluster"), logs...)...)
		}
	}
	return steps
}

// without copies args, less a flag and its value.
func without(args []string, flag string) []string {
	args = slices.Clone(args)
	if i := slices.Index(args, flag); i >= 0 {
		return slices.Delete(args, i, min(i+2, len(args)))
	}
	return args
}
