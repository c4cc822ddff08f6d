package record

import (
	"maps"
	"slices"
)

// This file lists the fields of a record in the order in which the journal has them. That order is a stored
// format: to change it takes a new Version, and a reader for this one. Only a flag can be added at the end of
// its call, and any field to a struct that goes asCBOR.

func (c *coder) records(records *[]Record) {
	// The stand-ins are known by their addresses, so they must come back as themselves.
	c.actors.add(c, Nobody)
	c.operations.add(c, NoOperation)
	list(c, records, (*coder).record)
}

func (c *coder) record(r *Record) {
	number(c, &r.Kind)
	c.hash(&r.ID)
	c.text(&r.AuditID)
	c.time(&r.Start)
	c.time(&r.Time)
	shared(c, &c.actors, &r.Actor, (*coder).actor)
	shared(c, &c.operations, &r.Operation, (*coder).operation)
	c.word(&r.Namespace)
	c.text(&r.Name)
	number(c, &r.Code)
	list(c, &r.Objects, (*coder).object)
	optional(c, &r.Write, (*coder).write)
	optional(c, &r.Sign, (*coder).sign)

	hasMore := r.Part != 0 || r.Stopping != 0 || r.Taints != nil || r.Matches != nil || r.State != nil || r.Probe != nil || r.Labels != nil || r.Guard != nil
	if c.flags(&hasMore, &r.Interrupted, &r.Orphans, &r.TaintsKnown); hasMore {
		number(c, &r.Part)
		number(c, &r.Stopping)
		list(c, &r.Taints, (*coder).word)
		list(c, &r.Matches, asCBOR)
		optional(c, &r.State, asCBOR)
		optional(c, &r.Probe, asCBOR)
		optional(c, &r.Labels, asCBOR)
		optional(c, &r.Guard, asCBOR)
	}
}

func (c *coder) actor(a *Actor) {
	c.hash(&a.ID)
	for _, word := range []*string{&a.User, &a.Impersonated, &a.Agent, &a.IP, &a.Controller} {
		c.word(word)
	}
	c.pairs(&a.Extra)
	list(c, &a.Groups, (*coder).word)
}

func (c *coder) pairs(m *map[string]string) {
	var keys []string
	if len(*m) > 0 {
		keys = slices.Sorted(maps.Keys(*m))
	}
	if list(c, &keys, (*coder).word); c.reads && len(keys) > 0 {
		*m = make(map[string]string, len(keys))
	}
	for _, key := range keys {
		value := (*m)[key]
		if c.word(&value); c.reads {
			(*m)[key] = value
		}
	}
}

func (c *coder) operation(o *Operation) {
	for _, word := range []*string{&o.Verb, &o.Group, &o.Resource, &o.Subresource, &o.Selector} {
		c.word(word)
	}
}

func (c *coder) object(o *Object) {
	c.text(&o.Name)
	c.hash(&o.UID)
	c.word(&o.Node)
	number(c, &o.Volume)
	c.flags(&o.Described, &o.Finished, &o.Terminating, &o.GoneAtOnce, &o.RunsOnce, &o.Retained, &o.PhaseCut, &o.LooksNew)
	optional(c, &o.Owner, (*coder).owner)
	optional(c, &o.Extras, (*coder).extras)
}

func (c *coder) owner(o *Owner) {
	c.hash(&o.UID)
	for _, word := range []*string{&o.Group, &o.Kind, &o.Name, &o.Namespace} {
		c.word(word)
	}
}

func (c *coder) extras(e *Extras) {
	list(c, &e.Finalizers, (*coder).word)
	list(c, &e.Marks, number)
	list(c, &e.Holds, number)
	c.word(&e.ServiceType)
	c.word(&e.ClaimNamespace)
	c.pairs(&e.Labels)
}

func (c *coder) write(w *Write) {
	c.flags(&w.Created, &w.Described, &w.ChangesSpec, &w.Tends, &w.ChangesLabels, &w.RunsOnce, &w.HasNode, &w.IsPublic)
	list(c, &w.Finalizers, (*coder).word)
	list(c, &w.Holds, number)
	list(c, &w.Serves, number)
	list(c, &w.Settings, (*coder).setting)
	number(c, &w.Volume)
	number(c, &w.Owner)
	number(c, &w.Scaling)
	c.word(&w.Reclaim)
	optional(c, &w.Note, asCBOR)
}

func (c *coder) setting(s *Setting) {
	c.word(&s.Webhook)
	number(c, &s.Print)
	c.flags(&s.IsChanged)
}

func (c *coder) sign(s *Sign) {
	number(c, &s.Kind)
	c.word(&s.Name)
	c.text(&s.Pod)
	number(c, &s.Slice)
	c.flags(&s.IsReady, &s.IsUnwanted)
	optional(c, &s.Refusal, asCBOR)
}
