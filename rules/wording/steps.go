package wording

import "github.com/kubewitness/kubewitness/rules/alert"

// RestoreStep is the next step that undoes an incident. Like every step's command, it only reads.
func RestoreStep(id string) alert.Step {
	return alert.Call("Put back what is gone: read these manifests, and pipe them to kubectl apply -f -", "restore", "--incident", id)
}
