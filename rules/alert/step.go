package alert

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Step is something to do next. Command, if any, only reads, and is quoted for a POSIX shell.
type Step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
	// Args are set if Command is one call of kubewitness. They are its arguments, without quotes.
	Args []string `json:"args,omitempty"`
	// First is set if the step keeps something from being lost. It leads its incident's steps.
	First bool `json:"first,omitempty"`
}

// Program is the name by which a step calls kubewitness itself.
const Program = "kubewitness"

// Call is a step that runs kubewitness. An argument that someone else chose must go through text.Operand.
func Call(what string, args ...string) Step {
	return Step{Text: what, Command: text.Command(Program, args), Args: args}
}

// Calls reports whether the step runs the given command of kubewitness.
func (s Step) Calls(command string) bool { return len(s.Args) > 0 && s.Args[0] == command }

// RestoresDeletions reports whether the step puts back deleted objects. With --at, restore goes back to a time instead.
func (s Step) RestoresDeletions() bool { return s.Calls("restore") && !slices.Contains(s.Args, "--at") }
