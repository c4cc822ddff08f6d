package snapshot

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Format 1 holds the same values as format 2, but stores most fields under the Go names that they
// had at the time. The migration replaces each name with its number:
//
//	{"Facts": {"Now": 1767614400000000}}  becomes  {2: {1: 1767614400000000}}
//
// Format 1 also has a whole value wherever format 2 has a Ref. That value becomes the Ref's Format1.
//
// This file is frozen. It describes data that exists on users' disks, and since numbers keep their
// meaning, no change to the engine or to format 2 needs a change here.

var (
	format1 = object(fields{"Rules": {1, nil}, "Facts": {2, facts1}, "Correlator": {3, correlator1}})

	candidates1 = recent1(each(candidate1))
	facts1      = object(fields{
		"Now": {1, nil}, "Seen": {2, recent1(nil)}, "Causes": {3, causes1}, "Namespaces": {4, each(life1)},
		"Probes": {5, recent1(probeEvent1)}, "Habits": {6, habits1}, "Proofs": {7, proofs1},
		"Waiting": {8, each(waiting1)},
	})
	waiting1 = object(fields{
		"Arrived": {1, nil}, "Record": {2, nil},
	})
	causes1 = object(fields{
		"Pods": {1, candidates1}, "Owners": {2, candidates1}, "Changes": {3, candidates1}, "Places": {4, candidates1},
		"Nodes": {5, candidates1}, "Marked": {6, recent1(nil)}, "SeesMarks": {7, nil}, "Swept": {8, recent1(nil)},
	})
	candidate1 = object(fields{
		"Request": {1, ref(nil)}, "Object": {2, ref(nil)}, "Taints": {3, nil}, "TaintsKnown": {4, nil},
	})
	life1 = object(fields{
		"Deletes": {1, each(candidate1)}, "Ends": {2, nil}, "Touched": {3, nil}, "Current": {4, deleting1},
	})
	deleting1 = object(fields{
		"Since": {1, nil}, "LastSign": {2, nil}, "Confirmed": {3, nil}, "Witnessed": {4, nil}, "Repeats": {5, nil},
		"Forced": {6, nil}, "Signs": {7, signs1},
	})
	signs1 = object(fields{
		"Swept": {1, nil}, "SweptAt": {2, nil}, "Stopping": {3, nil}, "Finalizers": {4, nil}, "StateAt": {5, nil},
		"Conditions": {6, nil}, "ConditionsAt": {7, nil}, "ClearedAt": {8, nil},
	})
	probeEvent1 = object(fields{
		"Pod": {1, nil}, "Container": {2, nil}, "First": {3, nil}, "Count": {4, nil}, "Last": {5, nil},
	})
	habits1 = object(fields{
		"All": {1, each(habit1)}, "Created": {2, recent1(nil)},
	})
	habit1 = object(fields{
		"Days": {1, nil}, "Minutes": {2, rate1}, "Hours": {3, rate1},
	})
	rate1 = object(fields{
		"Period": {1, nil}, "Current": {2, nil}, "Previous": {3, nil},
	})
	proofs1 = object(fields{
		"Collections": {1, candidates1}, "Finishes": {2, nil},
	})
	observation1 = object(fields{
		"Source": {1, nil}, "Request": {2, ref(nil)}, "Time": {3, nil}, "Resource": {4, nil}, "Object": {5, ref(nil)},
		"Occurrence": {6, nil}, "Related": {7, nil}, "Proof": {8, nil}, "Cascade": {9, nil}, "Cause": {10, ref(cause1)},
		"Routine": {11, routine1}, "Namespace": {12, namespace1}, "Probe": {13, probe1}, "Rule": {14, nil},
		"Fields": {15, nil},
	})
	cause1 = object(fields{
		"Request": {1, nil}, "Name": {2, nil}, "Certain": {3, nil}, "Housekeeping": {4, nil}, "Text": {5, nil},
		"Key": {6, nil},
	})
	routine1 = object(fields{
		"Days": {1, nil}, "Usual": {2, nil}, "Burst": {3, nil}, "Place": {4, nil},
	})
	namespace1 = object(fields{
		"Name": {1, nil}, "Step": {2, nil}, "Since": {3, nil}, "DeletedBy": {4, nil}, "Blocker": {5, blocker1},
		"Repeats": {6, nil}, "Forced": {7, nil}, "ConfirmedFor": {8, nil},
	})
	blocker1 = object(fields{
		"Kind": {1, nil}, "Name": {2, nil}, "Resource": {3, nil}, "Text": {4, nil},
	})
	correlator1 = object(fields{
		"Cluster": {1, nil}, "Now": {2, nil}, "Rules": {3, each(ruleState1)}, "Incidents": {4, recent1(nil)},
	})
	ruleState1 = object(fields{
		"Hash": {1, nil}, "Keys": {2, each(key1)},
	})
	key1 = object(fields{
		"Touched": {1, nil}, "Ceiling": {2, nil}, "Gathered": {3, each(item1)}, "Deadline": {4, deadline1},
		"Episodes": {5, each(episode1)},
	})
	item1 = object(fields{
		"Time": {1, nil}, "Name": {2, nil}, "UID": {3, nil}, "Weight": {4, nil}, "AtOnce": {5, nil},
		"Arrived": {6, nil}, "Seen": {7, ref(observation1)},
	})
	deadline1 = object(fields{
		"Opens": {1, each(item1)}, "Closed": {2, nil}, "Latest": {3, ref(observation1)},
	})
	episode1 = object(fields{
		"ID": {1, nil}, "Incident": {2, nil}, "Group": {3, nil}, "Threshold": {4, threshold1}, "Start": {5, nil},
		"Last": {6, nil}, "End": {7, nil}, "Touched": {8, nil}, "Head": {9, each(item1)}, "Changed": {10, nil},
		"Told": {11, nil}, "WrittenAt": {12, nil}, "ToldCount": {13, nil}, "ToldRank": {14, nil},
		"Things": {20, recent1(nil)}, "Count": {21, nil}, "Uncounted": {22, nil}, "AtOnce": {23, nil},
		"Unexplained": {24, nil}, "Wholesale": {25, nil}, "Evicted": {26, nil}, "Outcomes": {27, nil},
		"Actors": {28, each(actor1)}, "Namespaces": {29, nil}, "Resources": {30, nil}, "Objects": {31, each(sample1)},
		"AuditIDs": {32, each(sample1)}, "Cause": {33, ref(cause1)}, "Latest": {34, ref(observation1)}, "ByDays": {40, nil},
		"Bursts": {41, nil}, "Days": {42, nil}, "Usual": {43, nil}, "Unusual": {44, nil}, "Users": {45, nil},
		"Places": {46, nil}, "Inexcusable": {47, nil}, "Rate": {48, rate1}, "Peak": {49, nil},
		"UnusualSamples": {50, each(sample1)},
	})
	threshold1 = object(fields{
		"Count": {1, nil}, "Within": {2, nil},
	})
	actor1 = object(fields{
		"Actor": {1, ref(nil)}, "Count": {2, nil},
	})
	sample1 = object(fields{
		"Time": {1, nil}, "Text": {2, nil},
	})
	probe1 = object(fields{
		"Interval": {20, nil},
	})
)

func recent1(value *shape) *shape {
	return object(fields{"New": {1, each(value)}, "Old": {2, each(value)}, "Since": {3, nil}})
}

// shape says where in a value the named fields are. A nil shape is a value that has none.
type shape struct {
	fields  fields // of a struct
	element *shape // of a list or a map, or of the value that becomes a Ref
	isRef   bool
}

// fields maps each name in format 1 to its field in format 2.
type fields map[string]struct {
	number uint64
	shape  *shape
}

func object(f fields) *shape { return &shape{fields: f} }

// ref is the shape of a value that format 2 holds as a Ref.
func ref(value *shape) *shape { return &shape{element: value, isRef: true} }

// each is the shape of a list or a map whose values have the given shape.
func each(element *shape) *shape {
	if element == nil {
		return nil
	}
	return &shape{element: element}
}

// upgrade rewrites one CBOR value from format 1 to format 2.
func (s *shape) upgrade(value cbor.RawMessage) (cbor.RawMessage, error) {
	// The top three bits of a CBOR value's first byte give its type.
	const arrayType, mapType = 4, 5
	switch {
	case s == nil || len(value) == 0:
		return value, nil
	case s.isRef:
		return s.upgradeToRef(value)
	case value[0]>>5 == arrayType:
		return s.upgradeList(value)
	case value[0]>>5 == mapType:
		return s.upgradeMap(value)
	}
	return value, nil // It is null, or damage that decoding will report.
}

func (s *shape) upgradeToRef(value cbor.RawMessage) (cbor.RawMessage, error) {
	upgraded, err := s.element.upgrade(value)
	if err != nil {
		return nil, err
	}
	return cbor.Marshal(Ref[cbor.RawMessage]{Format1: &upgraded})
}

func (s *shape) upgradeList(value cbor.RawMessage) (cbor.RawMessage, error) {
	var list []cbor.RawMessage
	if err := record.Unmarshal(value, &list); err != nil {
		return nil, err
	}
	for i := range list {
		upgraded, err := s.element.upgrade(list[i])
		if err != nil {
			return nil, err
		}
		list[i] = upgraded
	}
	return cbor.Marshal(list)
}

// upgradeMap rewrites a struct or a map, which look alike in CBOR. A key is a string or a number.
func (s *shape) upgradeMap(value cbor.RawMessage) (cbor.RawMessage, error) {
	var before map[any]cbor.RawMessage
	if err := record.Unmarshal(value, &before); err != nil {
		return nil, err
	}
	after := make(map[any]cbor.RawMessage, len(before))
	for key, child := range before {
		childShape := s.element
		if name, named := key.(string); named && s.fields != nil {
			field, known := s.fields[name]
			if !known {
				return nil, fmt.Errorf("unknown field %q", name)
			}
			key, childShape = field.number, field.shape
		}
		upgraded, err := childShape.upgrade(child)
		if err != nil {
			return nil, err
		}
		after[key] = upgraded
	}
	return cbor.Marshal(after)
}
