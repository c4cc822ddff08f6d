package slack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

const (
	// More than this many new messages waiting for one channel make a storm.
	stormSize = 20
	// After a digest, what is not critical waits this long, to gather for the next.
	digestPace = 15 * time.Second

	maxFolded = 3000 // One digest holds this many incidents.
	maxListed = 30   // This many of them get a line.
)

// fold decides whether a post becomes a digest. If so it includes the other deliveries that fold, and
// gives all of their incidents. Its error puts the delivery off until the next digest may go.
func (s *Sink) fold(d *outbox.Delivery) ([]*incident.Incident, error) {
	if !foldable(d) {
		return nil, nil
	}
	waiting := 1
	var others []*outbox.Delivery
	for _, other := range d.Others(maxFolded - 1) {
		if foldable(other) {
			others = append(others, other)
			waiting++
		} else if other.Reason == outbox.News {
			waiting++
		}
	}
	s.mu.Lock()
	nextDigest := s.digested[d.To].Add(digestPace)
	s.mu.Unlock()
	if time.Now().Before(nextDigest) {
		d.Include(others...)
		return nil, outbox.Later(nextDigest)
	}
	if waiting <= stormSize || len(others) == 0 {
		return nil, nil
	}
	d.Include(others...)
	incidents := []*incident.Incident{d.Incident}
	for _, other := range others {
		incidents = append(incidents, other.Incident)
	}
	return incidents, nil
}

func foldable(d *outbox.Delivery) bool {
	if d.Reason != outbox.News || d.Incident.Severity == alert.Critical {
		return false
	}
	var t thread
	d.Recall(&t)
	return t.state() != threaded
}

func digestMessage(incidents []*incident.Incident) message {
	slices.SortStableFunc(incidents, func(a, b *incident.Incident) int {
		if a.Severity != b.Severity {
			return b.Severity.Rank() - a.Severity.Rank()
		}
		return wording.Total(b.Removed) - wording.Total(a.Removed)
	})
	rules, users, clusters := map[string]int{}, map[string]int{}, map[string]int{}
	for _, inc := range incidents {
		clusters[inc.Cluster]++
		for _, rule := range inc.Rules {
			rules[rule]++
		}
		if inc.Responsible != nil {
			users[inc.Responsible.User]++
		}
	}
	title := fmt.Sprintf("📋 Digest: %s came too fast for a message each. None is critical.", text.Count(len(incidents), "incidents"))
	m := message{text: title, blocks: []slack.Block{
		prose(title), fields(tally("Users", users), tally("Rules", rules), tally("Clusters", clusters)),
	}}
	for chunk := range slices.Chunk(incidents[:min(len(incidents), maxListed)], 10) {
		var lines []string
		for _, inc := range chunk {
			lines = append(lines, text.Cut(text.Plain(headline(inc, "")), 220))
		}
		m.blocks = append(m.blocks, prose(lines...))
	}
	rest := ""
	if len(incidents) > maxListed {
		rest = fmt.Sprintf("And %d more. ", len(incidents)-maxListed)
	}
	m.blocks = append(m.blocks, footnote(rest+"`kubewitness incidents` lists them all. One that escalates is told afresh."))
	return m
}

// tally lists the commonest values with their counts.
func tally(title string, counts map[string]int) string {
	names := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	var lines []string
	for _, name := range names[:min(len(names), 5)] {
		lines = append(lines, fmt.Sprintf("%d × %s", counts[name], code(name)))
	}
	if len(names) > 5 {
		lines = append(lines, fmt.Sprintf("and %d more", len(names)-5))
	}
	return field(title, strings.Join(lines, "\n"))
}
