package wording

import (
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// RetainCommand keeps a volume's disk from being deleted with it.
func RetainCommand(volume string) string {
	return "kubectl patch pv " + text.Shell(volume) + ` -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`
}

// RetainStep is the next step that saves the data of volumes that are about to go. Their names may be unknown.
func RetainStep(volumes []string) alert.Step {
	const first = "Keep the data first, before any pod stops or any finalizer is removed. "
	switch len(volumes) {
	case 0:
		return alert.Step{Text: first + "For each volume that is still in use, run: " + RetainCommand("VOLUME")}
	case 1:
		return alert.Step{Text: first + "Run: " + RetainCommand(volumes[0])}
	}
	return alert.Step{Text: first + "For each of " + text.List(volumes, 4) + ", run: " + RetainCommand("VOLUME")}
}

// RestoreStep is the next step that undoes an incident. Like every step's command, it only reads.
func RestoreStep(id string) alert.Step {
	return alert.Call("Put back what is gone: read these manifests, and pipe them to kubectl apply -f -", "restore", "--incident", id)
}
