package history

import (
	"cmp"
	"encoding/binary"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// A block packs a deletion's explanation as one shared string, which is empty if there is none:
//
//	explanation   links links harmless reason
//	links         count link...
//	link          time user label verb resource namespace name auditID kind rank text links
//
// The two lists are the chain's links and those that tied. A link ends with its rivals.

// The order of these fields is part of the format.
func linkFields(l *incident.Link, e *incident.Evidence) []*string {
	return []*string{&l.User, &l.Label, &l.Verb, &l.Resource, &l.Namespace, &l.Name, &l.AuditID, &e.Kind, &e.Rank, &e.Text}
}

func appendExplanation(data []byte, e *incident.Explanation) []byte {
	if e == nil {
		return data
	}
	return appendStrings(appendLinks(appendLinks(data, e.Links), e.Tied), e.Harmless, e.Reason)
}

func appendLinks(data []byte, links []incident.Link) []byte {
	data = binary.AppendUvarint(data, uint64(len(links)))
	for i := range links {
		link := &links[i]
		data = appendOptionalTime(data, link.Time)
		for _, field := range linkFields(link, cmp.Or(link.Evidence, &incident.Evidence{})) {
			data = appendString(data, *field)
		}
		data = appendLinks(data, link.Rivals)
	}
	return data
}

func (s *sharedString) explanation(outer *reader) *incident.Explanation {
	if s.asExplanation == nil && len(s.data) > 0 {
		const rivalsOfLinks = 1
		r := reader{data: s.data}
		s.asExplanation = &incident.Explanation{Links: r.links(rivalsOfLinks), Tied: r.links(0), Harmless: string(r.bytes()), Reason: string(r.bytes())}
		if r.err != nil {
			outer.fail()
		}
	}
	return s.asExplanation
}

// links reads a list whose rivals nest no deeper than depth.
func (r *reader) links(depth int) (links []incident.Link) {
	for n := r.count(); n > 0 && r.err == nil; n-- {
		if depth < 0 {
			r.fail()
			return nil
		}
		link, evidence := incident.Link{Time: r.optionalTime()}, &incident.Evidence{}
		for _, field := range linkFields(&link, evidence) {
			*field = string(r.bytes())
		}
		if evidence.Kind != "" {
			link.Evidence = evidence
		}
		link.Rivals = r.links(depth - 1)
		links = append(links, link)
	}
	return links
}
