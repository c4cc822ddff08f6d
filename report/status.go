package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/times"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const (
	// silentAfter is how long a cluster may send nothing before it is shown as silent.
	silentAfter = 5 * time.Minute
	// For this long after a start, a cluster that has sent nothing may only be waiting to try again.
	justStartedFor = time.Minute
	// A certificate that ends within endsSoon needs attention. The daemon renews its own before that.
	endsSoon = 14 * 24 * time.Hour
	// behindAbove is the backlog, in journal entries, from which alerts may be late.
	behindAbove = 100
	// maxGapsNamed is how many gaps are named beside an answer.
	maxGapsNamed = 3
)

// Status is the daemon's status in words, for the terminal and the page alike.
type Status struct {
	// Verdict is the answer in one line. Fine is set if nothing needs attention.
	Verdict string
	Fine    bool
	// Connect says how to connect a cluster. It is set until one has sent an event.
	Connect []alert.Step
	// Attention says what is wrong, and what to do about it.
	Attention []alert.Step
	Tables    []StatusTable
}

// StatusTable is a table with a row for each cluster, source, sink or certificate.
type StatusTable struct {
	Title  string
	Header []string
	Rows   [][]string
}

// ConnectSteps say how to connect a first cluster.
func ConnectSteps() []alert.Step {
	return []alert.Step{
		{Text: "If you run the apiserver: copy audit-policy.yaml and webhook.kubeconfig from the daemon's data directory to each " +
			"control-plane node, and point kube-apiserver at them. docs/setup.md has the other flags, and the steps for kubeadm, kind and k3s.",
			Command: "--audit-policy-file=audit-policy.yaml --audit-webhook-config-file=webhook.kubeconfig"},
		{Text: "On EKS, GKE or AKS: add a source to the config, as docs/managed-clusters.md shows, and try it.", Command: "kubewitness check --config config.yaml"},
	}
}

// NewStatus puts a status into words.
func NewStatus(s api.Status) Status {
	var v Status
	for _, trouble := range s.Troubles {
		v.note("", "%s.", wording.Capital(trouble))
	}
	clusters, watched := StatusTable{Title: "Clusters", Header: []string{"Cluster", "State", "Last event", "Lag", "Gaps", "Policy", "Guard", "Certificate ends"}}, 0
	for _, c := range s.Clusters {
		clusters.Rows = append(clusters.Rows, v.clusterRow(c, s.Time, s.Started))
		if stateOf(c, s.Time) == "watching" {
			watched++
		}
	}
	for _, table := range []StatusTable{clusters, v.sourceTable(s.Sources), v.sinkTable(s.Sinks), v.vaultTable(s.Vault), v.certificateTable(s.Certificates, s.Time)} {
		if len(table.Rows) > 0 {
			v.Tables = append(v.Tables, table)
		}
	}
	hasEvents := slices.ContainsFunc(s.Clusters, func(c api.ClusterStatus) bool { return !c.LastEvent.IsZero() })
	// Nothing shows whether an apiserver has the new policy, and a managed cluster's cannot be changed.
	mayHaveOldPolicy := !s.PolicyChanged.IsZero() && slices.ContainsFunc(s.Clusters, func(c api.ClusterStatus) bool { return c.Source == "" })
	switch {
	case !hasEvents && len(s.Clusters) > 0 && s.Time.Sub(s.Started) < justStartedFor:
		v.Verdict = "Not watching yet: the daemon has just started."
	case !hasEvents:
		v.Verdict, v.Connect = "Not watching: no cluster has sent an audit event.", ConnectSteps()
	case watched < len(s.Clusters):
		v.Verdict = fmt.Sprintf("Watching %d of %s.", watched, text.Count(len(s.Clusters), "clusters"))
	case len(v.Attention) > 0:
		v.Verdict = fmt.Sprintf("Watching %s, but something needs attention.", text.Count(watched, "clusters"))
	case mayHaveOldPolicy:
		v.Verdict = fmt.Sprintf("Watching %s. Nothing needs attention, if each apiserver has the new audit policy.", text.Count(watched, "clusters"))
	default:
		v.Verdict, v.Fine = fmt.Sprintf("Watching %s. Nothing needs attention.", text.Count(watched, "clusters")), true
	}
	if mayHaveOldPolicy {
		v.note("kubewitness check --policy FILE", "The rules have needed another audit policy since %s UTC, and some may be blind under the old one. "+
			"This note ends after a week, or when you delete audit-policy.previous.yaml in the data directory. To try an apiserver's policy:",
			s.PolicyChanged.Format(time.DateTime))
	}
	return v
}

func (v *Status) note(command, format string, args ...any) {
	v.Attention = append(v.Attention, alert.Step{Text: fmt.Sprintf(format, args...), Command: command})
}

func stateOf(c api.ClusterStatus, now time.Time) string {
	lag := time.Duration(c.LagSeconds * float64(time.Second))
	switch {
	case c.LastEvent.IsZero():
		return "no events"
	case now.Sub(c.LastBatch) > silentAfter+min(lag, silentAfter) || len(c.Gaps) > 0 && c.Gaps[len(c.Gaps)-1].Ongoing:
		return "silent"
	}
	return "watching"
}

func (v *Status) clusterRow(c api.ClusterStatus, now, started time.Time) []string {
	state, last, lag, policy, gaps := stateOf(c, now), "-", "-", "-", "none"
	if !c.LastEvent.IsZero() {
		last, lag, policy = text.Duration(max(now.Sub(c.LastEvent), 0))+" ago", seconds(c.LagSeconds), "enough so far"
	}
	if state != "watching" && now.Sub(started) < justStartedFor {
		v.note("", "Cluster %s has sent nothing since the daemon started %s ago. Ask again in a minute.", c.Name, text.Duration(now.Sub(started)))
	} else if state != "watching" {
		v.noteSilence(c, now)
	}
	if c.Backlog > behindAbove {
		lag += fmt.Sprintf(", and %d batches wait", c.Backlog)
		v.note("", "Cluster %s has %d batches that wait to be looked at, so its alerts are late.", c.Name, c.Backlog)
	}
	if len(c.Gaps) > 0 {
		gaps = fmt.Sprint(len(c.Gaps))
	}
	for _, g := range c.Gaps {
		v.Attention = append(v.Attention, gapStep(g))
	}
	if len(c.Shortfalls) > 0 {
		policy = "too little for " + text.Count(len(c.Shortfalls), "rules")
		v.noteShortfalls(c, now)
	}
	return []string{c.Name, state, last, lag, gaps, policy, v.guard(c), v.certificateEnd("The client certificate of cluster "+c.Name, c.CertificateEnds, now)}
}

func (v *Status) guard(c api.ClusterStatus) string {
	switch g := c.Guard; {
	case g == nil:
		return "unknown"
	case g.Installed:
		return fmt.Sprintf("%d enforced, %d warned", g.Enforce, g.Warn)
	case g.Enforce+g.Warn > 0:
		v.note("kubewitness guard | kubectl apply -f -", "Cluster %s has namespaces with the guard's label, but not the guard, so nothing protects them.", c.Name)
	}
	return "off"
}

func (v *Status) noteSilence(c api.ClusterStatus, now time.Time) {
	what, where := "has sent no event yet", `its apiserver's log for "audit"`
	if !c.LastBatch.IsZero() {
		what = "has sent nothing for " + text.Duration(now.Sub(c.LastBatch))
	}
	if c.Source != "" {
		where = "the source " + c.Source
	}
	v.note(text.Command(alert.Program, []string{"clusters", "forget", c.Name}),
		"Cluster %s %s. Check %s. If the cluster is gone for good, retire it:", c.Name, what, where)
}

// noteShortfalls leaves out rules that only say less. On a managed cluster nothing can be done about those.
func (v *Status) noteShortfalls(c api.ClusterStatus, now time.Time) {
	var blind, weakened []string
	var last time.Time
	for _, s := range c.Shortfalls {
		last = times.Later(last, s.LastSeen)
		if s.Blind {
			blind = append(blind, s.Rule)
		} else {
			weakened = append(weakened, s.Rule)
		}
	}
	var effects []string
	if len(blind) > 0 {
		effects = append(effects, text.List(blind, 5)+" cannot fire")
	}
	if len(weakened) > 0 && c.Source == "" {
		effects = append(effects, text.List(weakened, 5)+" can say less")
	}
	if len(effects) > 0 {
		v.note("kubewitness policy", "The audit policy of cluster %s logged too little %s ago: %s. If you have replaced it since, this note "+
			"ends by itself within a day. If not, this prints one that is enough:", c.Name, text.Duration(max(now.Sub(last), 0)), strings.Join(effects, "; "))
	}
}

func (v *Status) certificateEnd(what string, end, now time.Time) string {
	switch left := end.Sub(now); {
	case end.IsZero():
		return "-"
	case left <= 0:
		v.note("", "%s has ended.", what)
	case left < endsSoon:
		v.note("", "%s ends in %s.", what, text.Duration(left))
	}
	return end.UTC().Format(time.DateOnly)
}

func (v *Status) sourceTable(sources []api.SourceStatus) StatusTable {
	table := StatusTable{Title: "Sources", Header: []string{"Source", "State", "Lag"}}
	for _, s := range sources {
		state := "working"
		if s.Failing {
			state = "failing"
			v.note("kubewitness check", "Source %s cannot be read. The daemon's log says why, and so does this, with the daemon's config:", s.Name)
		}
		table.Rows = append(table.Rows, []string{s.Name, state, seconds(s.LagSeconds)})
	}
	return table
}

func (v *Status) sinkTable(sinks []api.SinkStatus) StatusTable {
	table := StatusTable{Title: "Sinks", Header: []string{"Sink", "State", "Waiting"}}
	for _, s := range sinks {
		state := "working"
		if len(s.Failing) > 0 {
			state = "failing: " + text.List(s.Failing, 3)
			v.note("kubewitness check --send-test", "Sink %s cannot deliver. The daemon's log says why, and so does this, with the daemon's config:", s.Name)
		}
		table.Rows = append(table.Rows, []string{s.Name, state, fmt.Sprint(s.Pending)})
	}
	return table
}

func (v *Status) vaultTable(vault api.VaultStatus) StatusTable {
	size := "-"
	if vault.State != api.VaultOff {
		size = fmt.Sprintf("%d of %d MiB", vault.Bytes>>20, vault.Limit>>20)
	}
	state := string(vault.State)
	switch {
	case vault.State == api.VaultOff && vault.Problem != "":
		state += ": " + vault.Problem
	case vault.Problem != "":
		v.note("", "%s.", wording.Capital(vault.Problem))
	}
	for _, cluster := range slices.Sorted(maps.Keys(vault.Unreadable)) {
		state += fmt.Sprintf("; may not read %s in %s", text.List(vault.Unreadable[cluster], 3), cluster)
	}
	return StatusTable{Title: "Vault", Header: []string{"Vault", "Size"}, Rows: [][]string{{state, size}}}
}

func (v *Status) certificateTable(ends map[string]time.Time, now time.Time) StatusTable {
	table := StatusTable{Title: "The webhook's certificates", Header: []string{"Certificate", "Ends"}}
	for _, name := range slices.Sorted(maps.Keys(ends)) {
		table.Rows = append(table.Rows, []string{name, v.certificateEnd("The webhook's "+name+" certificate", ends[name], now)})
	}
	return table
}

func seconds(s float64) string { return text.Duration(time.Duration(s * float64(time.Second))) }

func gapStep(g api.Gap) alert.Step {
	when := fmt.Sprintf("from %s to %s UTC", g.From.UTC().Format(time.DateTime), g.To.UTC().Format(time.DateTime))
	if g.Ongoing {
		when = fmt.Sprintf("from %s UTC until now", g.From.UTC().Format(time.DateTime))
	}
	return alert.Step{Command: g.Fill, Text: fmt.Sprintf("The audit log of cluster %s has a gap of %s, %s. What happened then is not known. "+
		"Unless late events fill it, run this where the apiserver's log file is, with the path of its webhook.kubeconfig:", g.Cluster, text.Duration(g.To.Sub(g.From)), when)}
}

// GapSteps name the gaps that an answer covers, the newest first. The list may have repeats.
func GapSteps(gaps []api.Gap) []alert.Step {
	gaps = slices.SortedFunc(slices.Values(gaps), func(a, b api.Gap) int { return cmp.Or(b.From.Compare(a.From), cmp.Compare(a.Cluster, b.Cluster)) })
	gaps = slices.CompactFunc(gaps, func(a, b api.Gap) bool { return a.Cluster == b.Cluster && a.From.Equal(b.From) })
	var steps []alert.Step
	for _, g := range gaps[:min(len(gaps), maxGapsNamed)] {
		steps = append(steps, gapStep(g))
	}
	if more := len(gaps) - len(steps); more > 0 {
		steps = append(steps, alert.Step{Text: fmt.Sprintf("The period has %d more. This lists every gap:", more), Command: "kubewitness status"})
	}
	return steps
}

// WriteGaps follows an answer with the gaps in its time.
func WriteGaps(w io.Writer, gaps []api.Gap) error {
	page := terminal.NewPage(w)
	writeAdvice(page, GapSteps(gaps))
	return page.Flush()
}

// WriteStatus writes a status for the terminal.
func WriteStatus(w io.Writer, s api.Status) error {
	v, page := NewStatus(s), terminal.NewPage(w)
	page.Line(v.Verdict)
	writeAdvice(page, v.Connect)
	for _, table := range v.Tables {
		page.Line("")
		header := make([]string, len(table.Header))
		for i, word := range table.Header {
			header[i] = strings.ToUpper(word)
		}
		page.Table(header, table.Rows)
	}
	writeAdvice(page, v.Attention)
	return page.Flush()
}

func writeAdvice(page *terminal.Page, steps []alert.Step) {
	for _, step := range steps {
		page.Line("")
		page.Wrap("", step.Text)
		if step.Command != "" {
			page.Line("  " + step.Command)
		}
	}
}
