package unwrap

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
	"github.com/kubewitness/kubewitness/audit/internal/otlp"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// This file searches a record for events, depth first. searchNext takes each value in one of two ways:
//
//   - A value of up to 256 KiB is in memory, so searchInMemory can ask whether it is an event
//     before it looks inside. An event is never looked into.
//   - A larger value goes by only once. searchLarge walks it as a wrapper, but keeps aside the
//     members that an event would have. If no event was found inside, those are tried as one.
//
// Take {"records":[{"time":"…","log":"{\"verb\":…}"}, …]} of a megabyte. The object and its array
// are large, and are walked. Each element fits in memory and is no event, so its members are
// searched: "time" mentions no event, and the text of "log" is read as an input of its own.

// searchNext searches the next value, whatever its size.
func (r *Reader) searchNext(walk jsonwalk.Walker, at path) error {
	if at.depth > maxDepth {
		return walk.Skip()
	}
	v, large, err := walk.View()
	if err != nil {
		return err
	}
	if large != nil {
		return r.searchLarge(large, at)
	}
	if len(at.wrappers) == 0 {
		// The wrapper is not in memory, so its times must be noted as they pass.
		r.noteTime(v.Raw())
	}
	return r.searchInMemory(v, at)
}

// noteTime remembers a value that is a time, for an event that has lost its own.
func (r *Reader) noteTime(raw []byte) {
	r.events.Recent = cmp.Or(decode.LooseTime(raw), r.events.Recent)
}

// searchInMemory searches a value that could be taken whole.
func (r *Reader) searchInMemory(v jsonview.Value, at path) error {
	switch v.Kind() {
	case '"':
		return r.searchString(v.Raw(), at)
	case '[':
		return r.searchArray(jsonwalk.Through(v), at.within(v.Raw()).from(insightsCluster(v)))
	case '{':
		marks := marksOf(v)
		if r.takeIfEvent(v, &marks, decode.Bodies{}, at) {
			return nil
		}
		return r.searchWrapper(v, at.from(marks.managedCluster()))
	}
	return nil
}

// searchLarge searches the next value, which could not be taken whole.
func (r *Reader) searchLarge(walk *jsonwalk.Decoder, at path) error {
	switch walk.Kind() {
	case '[':
		return r.searchArray(walk, at)
	case '{':
		return r.searchLargeObject(walk, at)
	}
	if err := walk.Skip(); err != nil {
		return err
	}
	r.sawLongString = true
	r.events.Skip(fmt.Sprintf("a JSON string is longer than %d MiB", r.events.MaxString()>>20))
	return nil
}

// searchArray searches the next value, an array. A record that is an array is a list of records.
func (r *Reader) searchArray(walk jsonwalk.Walker, at path) error {
	if at.depth == 0 && at.lists < maxListDepth {
		return r.readRecords(walk, at)
	}
	first := true
	return walk.Elements(func() error {
		if !first {
			r.lastInRecord = "" // Equal events in two elements are not one event given twice.
		}
		first = false
		return r.searchNext(walk, at.deeper())
	})
}

// wrapperState is what the members of a wrapper have told about it so far.
type wrapperState struct {
	isEventList bool
	// isEventField is set if the wrapper stands for one of an event's own fields. Logs Insights
	// and OTLP write a member as an object, such as {"field":"requestObject","value":"…"}.
	isEventField bool
}

// searchWrapper searches the members of an object in memory that is no event.
func (r *Reader) searchWrapper(v jsonview.Value, at path) error {
	var state wrapperState
	before := r.accounted()
	walk, inside := jsonwalk.Through(v), at.within(v.Raw())
	err := walk.Members(func(name string) error { return r.searchMember(walk, name, &state, inside) })
	if err == nil {
		r.noteEventList(state, r.accounted() == before, at)
	}
	return err
}

// searchMember searches the value of one member of a wrapper.
func (r *Reader) searchMember(walk jsonwalk.Walker, name string, state *wrapperState, at path) error {
	kind := walk.Kind()
	switch {
	case state.isEventField || isEventField(name):
		return walk.Skip()
	case name == "items" && kind == '[' && at.depth == 0:
		return r.searchArray(walk, at)
	case name == "kind" && kind == '"':
		value, err := takeIfSmall(walk)
		state.isEventList = state.isEventList || string(value) == `"EventList"`
		return err
	case (name == "key" || name == "field") && kind == '"':
		value, err := takeIfSmall(walk)
		state.isEventField = isEventField(string(jsonwalk.Unquote(value)))
		return err
	case name == "kvlistValue":
		return r.searchOTLP(walk, at.deeper())
	}
	return r.searchNext(walk, at.deeper())
}

// takeIfSmall moves past the next value, and returns it if it could be taken whole.
func takeIfSmall(walk jsonwalk.Walker) ([]byte, error) {
	raw, err := walk.WholeUpTo(jsonwalk.MaxWhole)
	if err == nil && raw == nil {
		err = walk.Skip()
	}
	return raw, err
}

// noteEventList notes a wrapper that called itself an EventList. Such a list is a sound batch even
// if its items are null or left out.
func (r *Reader) noteEventList(state wrapperState, gaveNothing bool, at path) {
	if !state.isEventList || at.inString() {
		return
	}
	if at.depth == 0 {
		r.sawEventList = true
	}
	if gaveNothing {
		r.emptyLists++
	}
}

// maxHeldRecord is above the 1 MB to which Azure limits a record.
const maxHeldRecord = 2 << 20

// searchLargeObject walks the next value, an object that may turn out to be a wrapper or an event.
func (r *Reader) searchLargeObject(walk *jsonwalk.Decoder, at path) error {
	var state wrapperState
	var held []byte
	var names envelope
	inside := at
	fields, before := r.events.NewFields(), r.accounted()
	err := walk.Members(func(name string) error {
		kind := walk.Kind()
		switch {
		case name == "timestamp" && kind != '{' && kind != '[':
			value, err := takeIfSmall(walk) // This is an old event's time, or a wrapper's.
			r.noteTime(value)
			fields.Add(name, value)
			return err
		case isEventField(name):
			return keepField(fields, walk, name)
		case isEnvelopeMember(name):
			value, err := takeIfSmall(walk)
			names.set(name, jsonview.Parse(value))
			inside = at.from(names.managedCluster())
			return err
		case fields.HasVerb && fields.HasUser:
			return walk.Skip() // This is an event, and an event is never searched.
		case name == "properties" && kind == '{' && held == nil && !state.isEventField:
			// AKS may name the cluster after the member that holds the event, so that member waits.
			value, err := walk.WholeUpTo(maxHeldRecord)
			if value != nil || err != nil {
				held = bytes.Clone(value)
				return err
			}
		}
		return r.searchMember(walk, name, &state, inside)
	})
	isEvent := fields.HasVerb && fields.HasUser
	if err == nil && held != nil && !isEvent {
		err = r.searchHeld(held, inside.deeper())
	}
	if err != nil {
		return err
	}
	if r.accounted() == before {
		object := jsonview.Parse(fields.Object())
		marks := marksOf(object)
		marks.envelope = names
		r.takeIfEvent(object, &marks, fields.Bodies, at)
	}
	r.noteEventList(state, r.accounted() == before, at)
	return nil
}

// searchHeld searches a value that had to wait in memory. It may be large, so it is walked as if it
// came from the input, which shrinks its bodies.
func (r *Reader) searchHeld(held []byte, at path) error {
	return r.searchNext(jsonwalk.New(lookahead.Over(held, 1), r.events.MaxString()), at)
}

// searchOTLP searches a structured OTLP body, as the JSON that it was parsed from.
func (r *Reader) searchOTLP(walk jsonwalk.Walker, at path) error {
	raw, err := walk.WholeUpTo(r.events.MaxString())
	switch {
	case err != nil:
		return err
	case raw == nil:
		r.events.Skip(fmt.Sprintf("a structured OTLP body is larger than %d MiB", r.events.MaxString()>>20))
		return walk.Skip()
	}
	if plain := otlp.Object(raw); jsonwalk.Valid(plain) {
		return r.searchHeld(plain, at)
	}
	return nil
}
