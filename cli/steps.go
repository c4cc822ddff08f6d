package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

var (
	// canReadLogs matches a whole command that can get its answer from logs.
	canReadLogs = regexp.MustCompile(`^kubewitness (who|activity|incidents|restore) [^|;&<>]*$`)
	// clusterFlag picks one of a daemon's clusters. With logs it would rename them all, except in restore.
	clusterFlag = regexp.MustCompile(` --cluster [\w.-]+`)
	// madeUpFile is how a step's text introduces audit.log, which stands for a log that the daemon does not have.
	madeUpFile = regexp.MustCompile(`, from [^,]* audit\.log$`)
)

// logArguments writes the flags by which another command reads the same logs in the same way. It is
// empty if there are no logs, or if one is standard input, which cannot be read twice.
func logArguments(paths []string, cluster, configFile string) string {
	if len(paths) == 0 || slices.Contains(paths, "-") {
		return ""
	}
	var arguments strings.Builder
	add := func(flag, value string) {
		if value != "" {
			arguments.WriteString(" " + flag + " " + text.Shell(value))
		}
	}
	for _, path := range paths {
		add("--file", path)
	}
	add("--cluster", cluster)
	add("--config", configFile)
	return arguments.String()
}

// stepsForLogs makes next steps work as printed when the incident was found in logs, which no daemon
// knows of. logs is the result of logArguments.
func stepsForLogs(steps []alert.Step, logs string) []alert.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		step := &steps[i]
		if logs == "" || !canReadLogs.MatchString(step.Command) {
			continue
		}
		if command, restores := strings.CutSuffix(step.Command, " --file audit.log"); restores {
			step.Command, step.Text = command+logs, madeUpFile.ReplaceAllString(step.Text, "")
		} else {
			step.Command = clusterFlag.ReplaceAllString(step.Command, "") + logs
		}
	}
	return steps
}
