package match

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Limits on what a record keeps. Clients choose these strings, so each needs one.
const (
	maxName    = 253
	maxUser    = 512
	maxAgent   = 512
	maxWord    = 128
	maxMessage = 1024
	maxGroups  = 32
	maxList    = 8 // items of a list, such as finalizers or taints
)

// maxShared is how many actors, and operations, one Matcher remembers, to share them among its records.
const maxShared = 1024

// keepName gives a copy of a name that is safe to keep after its event has gone.
func keepName(s string) string { return text.Cut(s, maxName) }

// startDraft fills the draft record in with who did what. Its strings are still the event's, so it
// must pass through detach before it is kept.
func (m *Matcher) startDraft(e *audit.Event) *record.Record {
	m.draftActor = record.Actor{
		User: e.Username, Impersonated: e.Impersonated, Agent: e.UserAgent, IP: e.SourceIP,
		Controller: kube.Controller(e.Username, e.UserAgent),
	}
	m.draftOperation = record.Operation{Verb: e.Verb, Group: e.Group, Resource: kube.Qualified(e.Group, e.Resource), Subresource: e.Subresource}
	r := &m.draft
	*r = record.Record{}
	r.Request = record.Request{
		AuditID: e.AuditID, Start: record.At(e.Received), Time: record.At(e.Time), Actor: &m.draftActor,
		Operation: &m.draftOperation, Namespace: e.Namespace, Name: e.Name, Code: e.Code,
	}
	if r.Start == 0 {
		r.Start = r.Time
	}
	if r.Resource == "namespaces" {
		r.Namespace = r.Name
	}
	if r.Actor.Controller != kube.NamespaceController { // It sends no selector, whatever the log would show.
		r.Selector = e.Selector()
	}
	return r
}

// detach gives a drafted request its ID, and strings of its own within their limits.
func (m *Matcher) detach(r *record.Request, e *audit.Event) {
	r.ID = record.Hash(uint64(r.Start), e.AuditID, e.Verb, e.RequestURI, e.Name, e.Username)
	r.Actor = m.keepActor(r.Actor, e.Extra, e.Groups)
	r.AuditID, r.Namespace, r.Name = text.Cut(r.AuditID, maxWord), keepName(r.Namespace), keepName(r.Name)
	r.Operation = m.keepOperation(r.Operation)
}

func (m *Matcher) keepOperation(draft *record.Operation) *record.Operation {
	kept := m.operations[*draft]
	if kept == nil {
		kept = &record.Operation{
			Verb: text.Cut(draft.Verb, maxWord), Group: keepName(draft.Group), Resource: keepName(draft.Resource),
			Subresource: text.Cut(draft.Subresource, maxWord), Selector: keepName(draft.Selector),
		}
		if m.operations == nil || len(m.operations) >= maxShared {
			m.operations = map[record.Operation]*record.Operation{}
		}
		m.operations[*kept] = kept
	}
	return kept
}

// bareRecord keeps, of a pod's binding or a kubelet's last delete, only which pod it was. There is one of
// each for every pod, and nobody is to blame for them.
func bareRecord(r *record.Record) record.Record {
	return record.Record{Kind: r.Kind, Request: record.Request{
		Time: r.Time, Actor: record.Nobody, Operation: record.NoOperation, Namespace: keepName(r.Namespace), Name: keepName(r.Name),
	}}
}

// keepActor gives a copy of a drafted actor that is safe to keep, with what identifies it in user.extra.
func (m *Matcher) keepActor(draft *record.Actor, extra map[string][]string, groups []string) *record.Actor {
	id := record.Hash(0, draft.User, draft.Impersonated, draft.Agent)
	for key, values := range extra {
		if identifies(key, values) {
			id += record.Hash(0, key, values[0]) // A sum is the same in whatever order the map is read.
		}
	}
	// The address and the groups are not part of who it is, but a kept copy must show the current ones.
	copyKey := record.Hash(record.Hash(id, draft.IP), groups...)
	if known := m.actors[copyKey]; known != nil {
		return known
	}
	kept := &record.Actor{
		ID: id, User: text.Cut(draft.User, maxUser), Impersonated: text.Cut(draft.Impersonated, maxUser),
		Agent: text.Cut(draft.Agent, maxAgent), IP: text.Cut(draft.IP, maxWord), Controller: draft.Controller,
	}
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		if identifies(key, extra[key]) && len(kept.Extra) < maxList {
			if kept.Extra == nil {
				kept.Extra = map[string]string{}
			}
			kept.Extra[text.Cut(key, maxWord)] = keepName(extra[key][0])
		}
	}
	for i := 0; i < min(len(groups), maxGroups) && draft.Controller == ""; i++ {
		kept.Groups = append(kept.Groups, keepName(groups[i]))
	}
	if m.actors == nil || len(m.actors) >= maxShared {
		m.actors = map[uint64]*record.Actor{}
	}
	kept.Prepare()
	m.actors[copyKey] = kept
	return kept
}

// identifies reports whether an entry of user.extra tells apart the people or pods behind one
// account. The others are left out, because they change with every token or are credentials.
func identifies(key string, values []string) bool {
	if len(values) == 0 {
		return false
	}
	withoutDomain := key[strings.LastIndexByte(key, '/')+1:]
	switch strings.ToLower(withoutDomain) {
	case "pod-name", "node-name", "arn", "sessionname", "principalid", "oid", "email", "username", "upn":
		return true
	case "credential-id":
		return strings.HasPrefix(values[0], "X509SHA256=") // A certificate's fingerprint lasts, unlike a token's ID.
	}
	return false
}
