package sinks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

func TestTableFencesItsFormerWriter(t *testing.T) {
	r := newRig(t)
	open := func() (*state.Table[string], map[string]*string, error) {
		return state.Open[string](t.Context(), r.js, "test", 1, slog.New(slog.NewTextHandler(&r.log, nil)))
	}
	former, _, err := open()
	must.OK(t, err)
	must.OK(t, former.Put(t.Context(), "a", new("one")))
	next, _, err := open()
	must.OK(t, err)
	must.OK(t, next.Put(t.Context(), "a", new("two")))
	if err := former.Put(t.Context(), "a", new("stale")); !errors.Is(err, state.ErrStale) {
		t.Errorf("the former writer got %v", err)
	}

	kv, err := r.js.KeyValue(t.Context(), "test")
	must.OK(t, err)
	_, err = kv.PutString(t.Context(), "torn", `{"format":1,"rec`)
	must.OK(t, err)
	if err := next.Keep(t.Context(), func(context.Context, time.Time) error { return nil }); !errors.Is(err, state.ErrStale) {
		t.Errorf("another's write to an unknown key gave %v", err)
	}
	_, records, err := open()
	must.OK(t, err)
	if len(records) != 1 || *records["a"] != "two" {
		t.Errorf("records: %v", records)
	}
	r.logged("cannot be read", "torn")

	_, err = kv.PutString(t.Context(), "newer", `{"format":2,"record":{}}`)
	must.OK(t, err)
	if _, _, err := open(); err == nil || !strings.Contains(err.Error(), "newer kubewitness") {
		t.Errorf("a newer format gave %v", err)
	}
}

// This is a record as format 1 stores it. Later releases must go on reading it.
func TestStoredIncidentOfFormat1(t *testing.T) {
	r := newRig(t)
	a := newAlert("eve", alert.Warning)
	a.Revision = 1
	data, err := json.Marshal(a)
	must.OK(t, err)
	kv, err := r.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "kubewitness-slack"})
	must.OK(t, err)
	const record = `{"format":1,"record":{"incident":{"alerts":{"id-eve":%s},"changed":%q,"acked":{"user":"U111"},"posts":{"#alerts":{
		"alerts":{"id-eve":{"heard":true,"revision":1,"rank":2,"firing":true}},"want":{"news":1,"version":1,"open":true}}}}}}`
	_, err = kv.PutString(t.Context(), "kept", fmt.Sprintf(record, data, time.Now().Format(time.RFC3339)))
	must.OK(t, err)
	_, err = kv.PutString(t.Context(), "ancient", fmt.Sprintf(record, strings.ReplaceAll(string(data), "pods", "relics"), "2020-01-01T00:00:00Z"))
	must.OK(t, err)
	r.start(bot)
	r.message("eve deleted 10 pods", "Acknowledged by <@U111>")
	r.eventually(func() error {
		if _, err := kv.Get(t.Context(), "ancient"); !errors.Is(err, jetstream.ErrKeyNotFound) {
			return errors.New("an incident of years ago is still stored")
		}
		return nil
	})
}
