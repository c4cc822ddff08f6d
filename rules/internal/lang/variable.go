package lang

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// availability is a set of bits. A variable has those of the expressions that may read it, and an
// expression may read every variable with which it shares a bit.
type availability uint16

const (
	everywhere    availability = 1 << iota
	whileMatching              // in `when` and `fields` of a rule on requests
	inAlert                    // in `severity`, `incident` and the texts
	onDeletions                // in a rule with that source, as are the next ones
	onNamespaces
	onProbes
	onTerminations
	onRequests
	onOutages
	onGuard
)

// availableBySource lists the sources that a rule may have, with the variables that each brings.
var availableBySource = map[facts.Source]availability{
	facts.Requests:     everywhere | onRequests,
	facts.Deletions:    everywhere | onDeletions,
	facts.Namespaces:   everywhere | onNamespaces,
	facts.Probes:       everywhere | onProbes,
	facts.Guard:        everywhere | onGuard,
	facts.Heartbeats:   everywhere,
	facts.Terminations: everywhere | onTerminations,
	facts.Outages:      everywhere | onOutages,
}

// variable is a name that expressions can read. The functions below make one of each type.
type variable struct {
	available availability
	celType   *cel.Type
	get       func(*Scope) ref.Val
	// equalIn reports whether the variable has the same value in two scopes. It is nil for lists and
	// maps that are not cheap to compare.
	equalIn func(a, b *Scope) bool
}

func scalarVar[T comparable](available availability, celType *cel.Type, get func(*Scope) T, toCEL func(T) ref.Val) *variable {
	return &variable{
		available: available, celType: celType,
		get:     func(s *Scope) ref.Val { return toCEL(get(s)) },
		equalIn: func(a, b *Scope) bool { return get(a) == get(b) },
	}
}

func stringVar(available availability, get func(*Scope) string) *variable {
	return scalarVar(available, cel.StringType, get, func(v string) ref.Val { return types.String(v) })
}

func intVar(available availability, get func(*Scope) int) *variable {
	return scalarVar(available, cel.IntType, get, func(v int) ref.Val { return types.Int(v) })
}

func boolVar(available availability, get func(*Scope) bool) *variable {
	return scalarVar(available, cel.BoolType, get, func(v bool) ref.Val { return types.Bool(v) })
}

func durationVar(available availability, get func(*Scope) time.Duration) *variable {
	return scalarVar(available, cel.DurationType, get, func(v time.Duration) ref.Val { return types.Duration{Duration: v} })
}

func timeVar(available availability, get func(*Scope) record.Time) *variable {
	return scalarVar(available, cel.TimestampType, get, func(v record.Time) ref.Val { return types.Timestamp{Time: v.UTC()} })
}

// collectionVar is a list or a map. A loop may read it at every turn, so get must take constant time.
func collectionVar[T any](available availability, celType *cel.Type, get func(*Scope) T) *variable {
	return &variable{
		available: available, celType: celType,
		get: func(s *Scope) ref.Val { return types.DefaultTypeAdapter.NativeToValue(get(s)) },
	}
}

// labelsVar is a map of labels. These are short, so they are cheap to compare.
func labelsVar(available availability, get func(*Scope) map[string]string) *variable {
	v := collectionVar(available, cel.MapType(cel.StringType, cel.StringType), get)
	v.get = func(s *Scope) ref.Val {
		return labelMap{types.NewStringStringMap(types.DefaultTypeAdapter, get(s)), get(s)}
	}
	v.equalIn = func(a, b *Scope) bool { return maps.Equal(get(a), get(b)) }
	return v
}

// labelListVar is a list of labels, each as "key=value".
func labelListVar(available availability, get func(*Scope) []string) *variable {
	v := collectionVar(available, stringsType, get)
	v.get = func(s *Scope) ref.Val {
		return labelList{types.NewStringList(types.DefaultTypeAdapter, get(s)), get(s)}
	}
	return v
}

// One namespace's labels are a map, and those of several are a list. So that nobody need remember which,
// `in` takes both 'env' and 'env=prod' for either. No key can hold a "=".

type labelMap struct {
	traits.Mapper
	labels map[string]string
}

func (m labelMap) Contains(wanted ref.Val) ref.Val {
	s, _ := wanted.Value().(string)
	key, value, withValue := strings.Cut(s, "=")
	found, present := m.labels[key]
	return types.Bool(present && (!withValue || found == value))
}

type labelList struct {
	traits.Lister
	labels []string
}

func (l labelList) Contains(wanted ref.Val) ref.Val {
	s, _ := wanted.Value().(string)
	return types.Bool(slices.ContainsFunc(l.labels, func(label string) bool {
		key, _, _ := strings.Cut(label, "=")
		return s == label || s == key
	}))
}
