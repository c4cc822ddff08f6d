package history

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestObjectBlocksKeepEveryField(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	full := incident.Object{
		Ref: incident.Ref{Resource: "pods", Namespace: "shop", Name: "web-0"}, Fate: incident.Back, DeletedAt: at, DeletedBy: "alice", AuditID: "1",
		Cause: &incident.Ref{Resource: "nodes", Name: "node-1"}, BackAt: at.Add(time.Hour), Finalizers: []string{"a", "b"},
		WasBackAt: at.Add(time.Minute), DeletedAgainAt: at.Add(2 * time.Minute),
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Fatalf("set %s here, and pack it in ObjectBlock.Add", field.Name)
		}
	}
	bare, moved := incident.Object{Ref: incident.Ref{Resource: "secrets"}}, incident.Object{Ref: incident.Ref{Resource: "pods", Name: "moved"}}
	var b ObjectBlock
	for _, update := range []incident.Update{{Object: moved}, {Object: bare}, {Object: incident.Object{Ref: full.Ref}}, {Object: moved, Left: true}, {Object: full}} {
		b.Add(&update)
	}
	block := b.Bytes()

	for _, test := range []struct {
		names map[string]bool
		want  []incident.Object
	}{{nil, []incident.Object{full, bare}}, {map[string]bool{"": true, "moved": true}, []incident.Object{bare}}} {
		set := NewObjectSet(test.names, CountUpdates(block))
		if err := set.AddBlock(block); err != nil || !reflect.DeepEqual(set.List(), test.want) {
			t.Errorf("the names %v give %+v (%v), want %+v", test.names, set.List(), err, test.want)
		}
	}
	for length := range block {
		if err := NewObjectSet(nil, CountUpdates(block[:length])).AddBlock(block[:length]); !errors.Is(err, ErrDamaged) {
			t.Errorf("the first %d bytes give %v", length, err)
		}
	}
}
