package sinks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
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
	open := func() (*state.Table, map[string]state.Record, error) {
		return state.Open(t.Context(), r.js, "test", 1)
	}
	former, _, err := open()
	must.OK(t, err)
	must.OK(t, former.Put(t.Context(), "a", state.Record{Data: []byte(`"one"`)}))
	next, _, err := open()
	must.OK(t, err)
	must.OK(t, next.Put(t.Context(), "a", state.Record{Data: []byte(`"two"`)}))
	if err := former.Put(t.Context(), "a", state.Record{Data: []byte(`"stale"`)}); !errors.Is(err, state.ErrStale) {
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
	if len(records) != 2 || records["torn"].Format != 0 || string(records["a"].Data) != `"two"` {
		t.Errorf("records: %v", records)
	}
}

// fill puts records, given as one JSON object, in a bucket.
func (r *rig) fill(bucket, records string) jetstream.KeyValue {
	kv, err := r.js.CreateKeyValue(r.Context(), jetstream.KeyValueConfig{Bucket: bucket})
	must.OK(r, err)
	var byKey map[string]json.RawMessage
	must.OK(r, json.Unmarshal([]byte(records), &byKey))
	for key, value := range byKey {
		must.Get(kv.Put(r.Context(), key, value))
	}
	return kv
}

// written gives records that the first release wrote, moved in time to two minutes ago. The files
// must never be written again. The release had posted one incident, and was killed when it did not
// know the outcome of its posts for two others.
func written(name string) string {
	records := string(must.Get(os.ReadFile("testdata/format1-" + name + ".json")))
	return strings.ReplaceAll(records, "2026-12-25T13:36", time.Now().UTC().Add(-2*time.Minute).Format("2006-01-02T15:04"))
}

func TestIncidentThatFormat1PostedGoesOnInItsThread(t *testing.T) {
	r := newRig(t)
	const channel, yaml = "C024BE91L", "  botToken: {file: bot}\n  channel: C024BE91L\n  appToken: {file: app}\n"
	posted := r.slack.Plant(channel, "posted, in the old words", "b")
	arrived := r.slack.Plant(channel, "unsure, in the old words", "3WMDJD7NBN6EKTFWSRD5T5SVNT")
	r.fill("kubewitness-slack", strings.ReplaceAll(written("slack"), "1798205788.350827", posted.TS))
	first := r.start(yaml)
	r.expect("posted, in the old words", "unsure, in the old words", "🟠 Warning: waiting deleted 12 secrets in pay")
	first.stop()

	// One goes on as an incident of the engine's, and the other only as the alert that it was.
	r.start(yaml)
	inc, a := newIncident("posted", alert.Warning), newAlert("unsure", alert.Warning)
	inc.ID, inc.Escalation = "7967c542924ea694", 3
	a.ID, a.Incident, a.Revision = "87e5fb061312f613", "075f44ae8295e011", 1
	r.revise(inc)
	r.publish(resolved(a))
	if m := r.message("posted deleted 10 secrets"); m.TS != posted.TS || len(r.slack.Replies(m)) > 0 {
		t.Errorf("the incident's first revision gave %q with replies %q, and not a quiet edit", m, r.slack.Replies(m))
	}
	r.reply(arrived, "Stopped: unsure deleted")
	r.revise(worsened(inc))
	r.reply(posted, "Escalated, critical: posted deleted 100")
	r.press(r.message("Stopped: unsure"), "Acknowledge", "U111")
	r.reply(arrived, "<@U111> acknowledged")
	r.recorded("acknowledge 075f44ae8295e011 by slack:U111 member via slack")
	if messages := r.slack.Messages(); len(messages) != 4 { // One is the marker.
		t.Errorf("messages: %q", messages)
	}
}

func TestWhatFormat1StillOwedIsSent(t *testing.T) {
	r := newRig(t)
	thread := r.slack.Plant("C1", "noted, in the old words", "b")
	r.slack.Plant("C1", "a digest, in the old words", "DIGEST")
	now := time.Now().Format(time.RFC3339)
	record := func(a *alert.Alert, changed, post string) string {
		a.Revision = 1
		return fmt.Sprintf(`%q:{"format":1,"record":{"incident":{"alerts":{"a":%s},"changed":%q,"acked":{"user":"U111","at":%[3]q},"posts":{"C1":{%s}}}}},`,
			a.Incident, must.Get(json.Marshal(a)), changed, post)
	}
	const owed = `"want":{"news":1,"version":1,"open":true}`
	kv := r.fill("kubewitness-slack", "{"+
		record(newAlert("kept", alert.Warning), now, owed)+
		record(newAlert("ancient", alert.Warning), "2020-01-01T00:00:00Z", owed)+
		record(resolved(newAlert("silenced", alert.Warning)), now, `"want":{"version":2}`)+
		record(newAlert("folded1", alert.Warning), now, owed)+record(newAlert("folded2", alert.Warning), now, owed)+
		record(newAlert("noted", alert.Warning), now, owed+`,"told":{"news":1,"version":1,"open":true},"channel":"C1","ts":"`+thread.TS+
			`","notes":[{"user":"U111","text":"acknowledged this."}]`)+
		`"torn":{"format":1,"record":{"incident":7}},`+
		`"digest.x":{"format":1,"record":{"digest":{"token":"DIGEST","at":"`+now+`","until":"`+now+`","target":"C1","news":{"incident-folded1":1,"incident-folded2":1}}}}}`)
	r.start("  botToken: {file: bot}\n  channel: C1\n")
	r.message("kept deleted 10 pods", "Acknowledged by <@U111>")
	r.reply(thread, "<@U111> acknowledged this.")
	r.expect("noted, in the old words", "a digest, in the old words", "🟠 Warning: kept deleted 10 pods in shop")
	r.logged("cannot be read", "torn")
	r.metricIs(2, "sink_deliveries_total", "slack", "dropped") // The other is the ancient one.
	for _, key := range []string{"incident-ancient", "digest.x"} {
		if _, err := kv.Get(t.Context(), key); !errors.Is(err, jetstream.ErrKeyNotFound) {
			t.Errorf("%s is still stored: %v", key, err)
		}
	}
}

func TestAlertThatFormat1SentToAlertmanagerGoesOnFiring(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	r.fill("kubewitness-alertmanager", written("alertmanager"))
	r.start(fmt.Sprintf("alertmanager: {urls: %q, resendInterval: 1h}", m.url()))
	m.has("1964abc43aeb0d12 warning 12", "87e5fb061312f613 warning 12", "d4696e6176414fa6 warning 12")
	worse, ended := newAlert("posted", alert.Warning), newAlert("unsure", alert.Warning)
	worse.ID, worse.Incident, worse.Revision = "1964abc43aeb0d12", "7967c542924ea694", 1
	ended.ID, ended.Incident, ended.Revision, ended.Namespaces = "87e5fb061312f613", "075f44ae8295e011", 1, []string{"db"}
	r.publish(escalated(worse), resolved(ended))
	m.has("1964abc43aeb0d12 critical 100", "d4696e6176414fa6 warning 12")
}

func TestSilenceOfFormat1Holds(t *testing.T) {
	r := newRig(t)
	kv := must.Get(r.js.KeyValue(t.Context(), "kubewitness-silences"))
	must.Get(kv.PutString(t.Context(), "abc", fmt.Sprintf(
		`{"format":1,"id":"abc","matchers":{"clusters":["default"],"rules":["bulk-delete"],"severities":["warning"],"namespaces":["shop"],`+
			`"users":["ev*"],"incidents":["incident-ev*"],"exact":true},"author":"ann","reason":"planned","createdAt":%q,"until":%q}`,
		time.Now().Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339))))
	r.eventually(func() error {
		named, other := newIncident("ev*", alert.Warning), newIncident("eve", alert.Warning)
		r.silences.MarkIncident(named)
		r.silences.MarkIncident(other)
		if named.Silenced == nil || named.Silenced.Author != "ann" || other.Silenced != nil {
			return fmt.Errorf("the marks are %+v and %+v", named.Silenced, other.Silenced)
		}
		return nil
	})
}

// These are the names of format 2. Later releases must go on reading them.
func TestStoredEntryOfFormat2(t *testing.T) {
	r := newRig(t)
	thread := r.slack.Plant("C1", "first words", "b")
	inc := worsened(newIncident("eve", alert.Warning))
	r.fill("kubewitness-slack", fmt.Sprintf(`{"key":{"format":2,"record":{"incident":%s,"news":2,"version":2,"changed":%q,"progress":{"C1":{
		"told":{"news":1,"version":1,"state":"ongoing"},"memo":{"posted":true,"channel":"C1","ts":%q,"mentions":["U111"],"notes":[{"text":"A note"}]}}}}}}`,
		must.Get(json.Marshal(inc)), time.Now().Format(time.RFC3339), thread.TS))
	r.start("  botToken: {file: bot}\n  channel: C1\n")
	r.reply(thread, "A note", "Escalated, critical: eve")
	r.message("eve deleted 100", "<@U111>")
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	r := newRig(t)
	r.fill("kubewitness-slack", `{"newer":{"format":3,"record":{}}}`)
	r.start(bot)
	r.logged("format 3, written by a newer kubewitness")
	r.metricIs(1, "sink_failing", "slack", "jetstream")
}
