package guard

import (
	"bytes"
	"regexp"
	"strings"
)

// This file reads what the policies leave in the audit log, and repeats what the engine must know of guard.yaml.

const (
	// Label turns the guard on, with Warn or Enforce as its value.
	Label   = "kubewitness/guard"
	Warn    = "warn"
	Enforce = "enforce"
	// Annotation lets an object go, or everything in a namespace, if its value is "true".
	Annotation = "kubewitness/allow-delete"
	// TemporaryLabel is on the claims that VolSync removes after a backup.
	TemporaryLabel = "volsync.backube/cleanup"
)

// The built-in rules that report a refusal by the guard, and what it would have refused.
const (
	RefusedRule     = "guard-refused"
	WouldRefuseRule = "guard-would-refuse"
)

// ModeOf gives Warn or Enforce, or nothing for labels that do not turn the guard on.
func ModeOf(labels map[string]string) string {
	if mode := labels[Label]; mode == Warn || mode == Enforce {
		return mode
	}
	return ""
}

// HasOwnLabel reports whether a resource's objects are guarded by a label on themselves.
func HasOwnLabel(resource string) bool {
	return resource == "namespaces" || resource == "persistentvolumes" || resource == "customresourcedefinitions"
}

// OwnsTemporaryClaim reports whether the guard lets a claim go because of an owner.
func OwnsTemporaryClaim(group, kind, owner, claim string) bool {
	return group == "" && kind == "Pod" && strings.HasPrefix(claim, owner+"-") ||
		group == "velero.io" && (kind == "DataUpload" || kind == "DataDownload") ||
		group == "volsync.backube" && kind == "ReplicationSource"
}

// IsPolicy reports whether an admission policy is the guard's. A Helm release adds a suffix to the name.
func IsPolicy(name string) bool {
	name, _, _ = strings.Cut(name, ".")
	return name == "kubewitness-guard" || name == "kubewitness-guard-labelled"
}

// Verdict is what the policies made of a deletion. It is empty if they had nothing against it.
type Verdict string

// The verdicts.
const (
	Refused Verdict = "refused"
	Held    Verdict = "held"
	// Warned deletions went through, and Enforce would have refused them.
	Warned Verdict = "warned"
)

// refusal is anchored, because the apiserver's other refusals repeat a name that the caller chose.
var refusal = regexp.MustCompile(`^\S+ "[^"\\]*" is forbidden: ValidatingAdmissionPolicy '([^']+)'`)

// OfRefusal gives the verdict behind the message of a 403.
func OfRefusal(message string) Verdict {
	switch m := refusal.FindStringSubmatch(message); {
	case m == nil:
		return ""
	case IsPolicy(m[1]):
		return Refused
	case strings.HasPrefix(m[1]+".", "kubewitness-hold."):
		return Held
	}
	return ""
}

// warning is within an annotation whose value is JSON, so its quotes are escaped.
var warning = regexp.MustCompile(`\\"binding\\":\\"kubewitness-guard(-labelled)?-warn[.\\]`)

// OfSuccess gives the verdict in the audit annotations, as JSON, of a deletion that went through.
func OfSuccess(annotations []byte) Verdict {
	if bytes.Contains(annotations, []byte("kubewitness-guard")) && warning.Match(annotations) {
		return Warned
	}
	return ""
}
