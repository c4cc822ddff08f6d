package guard

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kubewitness/kubewitness/internal/text"
)

// The limits on holds. They keep the policy's work for one delete small.
const (
	MaxHolds      = 20 // in one cluster
	MaxAccounts   = 20
	MaxNamespaces = 200
	MaxDuration   = 24 * time.Hour
)

// Hold refuses the deletions and evictions of some accounts in some namespaces.
//
// In the ConfigMap, its key is the incident's ID. Its value has lines that the policy compares whole:
//
//	until=2026-03-01T12:30:00Z
//	user=system:serviceaccount:argocd:argocd-application-controller
//	namespace=shop
type Hold struct {
	Incident   string   `json:"incident"`
	Accounts   []string `json:"accounts"`
	Namespaces []string `json:"namespaces"`
	// Until is when the daemon lifts it. A policy has no clock.
	Until time.Time `json:"until,omitzero"`
}

// Check says why the hold cannot be placed.
func (h Hold) Check() error {
	if len(h.Accounts) > MaxAccounts || len(h.Namespaces) > MaxNamespaces {
		return fmt.Errorf("a hold covers at most %d accounts and %d namespaces", MaxAccounts, MaxNamespaces)
	}
	for _, name := range slices.Concat(h.Accounts, h.Namespaces) {
		// A line break would let a name add another account to the hold.
		if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("a hold cannot cover the name %q", name)
		}
	}
	return nil
}

// Value is the hold as the ConfigMap has it.
func (h Hold) Value() string {
	lines := []string{"until=" + h.Until.UTC().Format(time.RFC3339)}
	for _, account := range h.Accounts {
		lines = append(lines, "user="+account)
	}
	for _, namespace := range h.Namespaces {
		lines = append(lines, "namespace="+namespace)
	}
	return strings.Join(lines, "\n")
}

// ParseHold reads one key of the ConfigMap. Like the policy, it passes over lines that it does not know.
func ParseHold(key, value string) Hold {
	h := Hold{Incident: key}
	for line := range strings.SplitSeq(value, "\n") {
		switch field, rest, _ := strings.Cut(line, "="); field {
		case "user":
			h.Accounts = append(h.Accounts, rest)
		case "namespace":
			h.Namespaces = append(h.Namespaces, rest)
		case "until":
			h.Until, _ = time.Parse(time.RFC3339, rest) // A hold with no time lasts until someone lifts it.
		}
	}
	return h
}

// Patch is a JSON merge patch of the ConfigMap. A key with no value is removed.
type Patch struct {
	Metadata struct {
		// ResourceVersion makes the patch fail if the ConfigMap has changed since it was read.
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata,omitzero"`
	Data map[string]*string `json:"data,omitempty"`
}

// Place gives the patch that places the hold, or replaces the incident's earlier one.
func (h Hold) Place() Patch { return Patch{Data: map[string]*string{h.Incident: new(h.Value())}} }

// Lift gives the patch that lifts the hold.
func (h Hold) Lift() Patch { return Patch{Data: map[string]*string{h.Incident: nil}} }

// InForce is in the policy's refusal of a Probe.
const InForce = "kubewitness has this hold in force"

// Probe gives a patch whose dry run an apiserver refuses with InForce once its policy knows the hold.
func (h Hold) Probe() (p Patch) {
	p.Metadata.Annotations = map[string]string{"kubewitness/probe": h.Incident + "\n" + h.Value()}
	return p
}

// Command is the call of kubectl that applies a patch. The context may be empty.
func (c ConfigMap) Command(context string, p Patch) string {
	patch, _ := json.Marshal(p) // Strings always encode.
	return kubectl(context, "patch", "configmap", c.Name, "-n", c.Namespace, "--type", "merge", "-p", string(patch))
}

// InstallCommand makes the ConfigMap and the policies.
func (c ConfigMap) InstallCommand(context string) string {
	args := []string{"guard"}
	if c.String() != DefaultHolds {
		args = append(args, "--holds", c.String())
	}
	return text.Command("kubewitness", args) + " | " + kubectl(context, "apply", "-f", "-")
}

func kubectl(context string, args ...string) string {
	if context != "" {
		args = slices.Insert(args, 0, "--context="+context)
	}
	return text.Command("kubectl", args)
}
