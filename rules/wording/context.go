package wording

import (
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Context is the kubectl context that leads to a cluster. It is empty if commands need none.
type Context string

// ContextOf looks a cluster up. One that has no context is taken to have one of its own name, unless it is the default one.
func ContextOf(cluster string, contexts map[string]string) Context {
	if contexts[cluster] == "" && cluster != "default" {
		return Context(cluster)
	}
	return Context(contexts[cluster])
}

// Aim makes a suggested command go to the cluster, whichever context its reader is in.
func (c Context) Aim(command string) string {
	rest, isKubectl := strings.CutPrefix(command, "kubectl ")
	if !isKubectl || c == "" || strings.Contains(command, "--context") {
		return command
	}
	return "kubectl --context=" + text.Shell(string(c)) + " " + rest
}

// AimWithin is Aim for a sentence that goes on to a command. Commands that change something are given so.
func (c Context) AimWithin(sentence string) string {
	if i := strings.Index(sentence, "kubectl "); i >= 0 {
		return sentence[:i] + c.Aim(sentence[i:])
	}
	return sentence
}
