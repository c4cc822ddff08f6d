package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// maxNotes is the most notes of one kind below a table.
const maxNotes = 10

// Deletion is a row of history, in words.
type Deletion struct{ *history.Row }

// Party names the responsible party.
func (d Deletion) Party() string {
	switch {
	case d.Responsible != nil:
		return wording.Qualified(wording.Name(d.Responsible.User, d.Responsible.Extra), d.Responsible.Certainty)
	case d.isFreedAddress():
		return "the apiserver"
	}
	return "nobody named"
}

// isFreedAddress reports whether the apiserver removed the IPAddress of a Service that was deleted or
// that gave up its cluster IP. The audit event does not say which Service that was.
func (d Deletion) isFreedAddress() bool {
	return d.User == kube.Apiserver && kube.Qualified(d.Group, d.Resource) == "ipaddresses"
}

// Object writes resource/name.
func (d Deletion) Object() string {
	object := kube.Qualified(d.Group, d.Resource) + "/" + Name(d.Name)
	if d.Possibly {
		return "possibly " + object
	}
	return object
}

// Direct reports whether the responsible party sent the request itself.
func (d Deletion) Direct() bool { return d.Responsible != nil && d.Responsible.User == d.User }

// How says by what request the object went, and which controller sent it.
func (d Deletion) How() string {
	s := d.Verb
	if d.Selector != "" {
		s += " of " + d.Selector
	}
	if d.isFreedAddress() {
		s += ", since no Service has it any more"
	} else if !d.Direct() {
		s += " by " + wording.Label(d.User)
	}
	if d.Impersonated != "" {
		s += " as " + d.Impersonated
	}
	switch d.Outcome {
	case alert.Timeout:
		s += ", timed out"
	case alert.Interrupted:
		s += ", failed midway"
	default:
	}
	return s
}

// Since says what has become of the object. It is empty where that is unknown or of no interest.
// Only an incident's objects are followed, so of any other we know just how its deletion began.
func (d Deletion) Since() string {
	switch d.Fate {
	case incident.Terminating:
		return "still " + cmp.Or(HeldBy(d.Finalizers), "terminating")
	case incident.Back, incident.Emptied:
		return Meaning(d.Fate)
	case "":
		if len(d.Finalizers) > 0 {
			return "then " + HeldBy(d.Finalizers)
		}
	}
	return ""
}

// Why tells the request that set the controller off. It is empty if none is known.
func (d Deletion) Why() string {
	if d.Cause == nil {
		return ""
	}
	return "after " + d.Cause.Text + " (" + string(d.Cause.Certainty) + ")"
}

// Harm says whether the deletion was harmless, and why. It is empty if that was not recorded.
func (d Deletion) Harm() string {
	switch e := d.Explanation; {
	case e == nil || e.Reason == "":
		return ""
	case e.Harmless != "":
		return "Harmless: " + e.Reason
	default:
		return "Counts as a loss: " + e.Reason
	}
}

// Harmless is Harm for a harmless deletion, and is empty for any other.
func (d Deletion) Harmless() string {
	if d.Explanation == nil || d.Explanation.Harmless == "" {
		return ""
	}
	return d.Explanation.Reason
}

// Client tells all that is known about the responsible party, or else about the caller.
func (d Deletion) Client() string {
	if d.Responsible != nil {
		return Client(d.Responsible)
	}
	return wording.Client(d.User, d.Impersonated, d.SourceIP, d.UserAgent, d.Extra)
}

// controller gives the whole name of the program that acted for the responsible party, if one did.
func (d Deletion) controller() string {
	if d.Responsible == nil || d.Direct() {
		return ""
	}
	return d.User
}

// Origin is Client without the user's name, where Party has given it in full.
func (d Deletion) Origin() string {
	if d.Responsible == nil || kube.IsServiceAccount(d.Responsible.User) {
		return d.Client()
	}
	return origin(d.Responsible)
}

// WriteDeletions writes a table that leads with the responsible party. What many rows share, such
// as a user agent or a cause, is said once below it.
func WriteDeletions(page *terminal.Page, rows []history.Row, showCluster bool) {
	var table [][]string
	var clients, callers, causes, harmless, incidents notes
	for i := range rows {
		d := Deletion{&rows[i]}
		how := d.How()
		if since := d.Since(); since != "" {
			how += "; " + since
		}
		table = append(table, []string{d.Party(), wording.Time(d.Time), place(d.Cluster, d.Namespace, showCluster), d.Object(), how})
		clients.add(d.Client())
		callers.add(d.controller())
		causes.add(d.Why())
		harmless.add(d.Harmless())
		incidents.add(d.Incident)
	}
	page.Table([]string{"RESPONSIBLE", "TIME (UTC)", "NAMESPACE", "OBJECT", "HOW"}, table)
	page.Line("")
	clients.write(page, "who")
	causes.write(page, "why")
	harmless.write(page, "harmless")
	callers.write(page, "through")
	incidents.write(page, "incident")
}

func place(cluster, namespace string, showCluster bool) string {
	if showCluster {
		return cluster + ":" + cmp.Or(namespace, "-")
	}
	return cmp.Or(namespace, "-")
}

// notes holds the first few distinct lines that it is given.
type notes struct {
	lines []string
	more  bool
}

func (n *notes) add(line string) {
	switch {
	case line == "" || slices.Contains(n.lines, line):
	case len(n.lines) == maxNotes:
		n.more = true
	default:
		n.lines = append(n.lines, line)
	}
}

func (n *notes) write(page *terminal.Page, label string) {
	const width = 10
	if n.more {
		n.lines = append(n.lines, "and more, which --output json gives")
	}
	for _, line := range n.lines {
		page.Wrap(label+strings.Repeat(" ", width-len(label)), line)
		label = ""
	}
}
