package web

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/stories"
	"github.com/kubewitness/kubewitness/restore"
)

// withChanges stands in for a vault, in which each patch changed an image and a password.
type withChanges struct{ lookup.Reader }

func addChanges(writes []history.Write, withValues bool) {
	history.AddChanges(writes, withValues, func(_ string, ids []restore.WriteID) (*restore.Edits, error) {
		edits := restore.NewEdits(1 << 20)
		for _, id := range ids {
			for i, n := range []string{"1", "2"} {
				body := `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"<b>cart:N","env":[{"name":"KEY","value":"hunterN"}]}]}}}}`
				edits.Add(&restore.Change{
					Key: id.Key, Action: restore.Written, Time: time.UnixMicro(id.Micros + int64(i) - 1), Detail: restore.Whole, Body: []byte(strings.ReplaceAll(body, "N", n)),
				}, i == 1)
			}
		}
		return edits, nil
	})
}

func (r withChanges) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	activity, err := r.Reader.Activity(ctx, q)
	addChanges(activity.Writes, q.Values)
	return activity, err
}

func (r withChanges) Incident(ctx context.Context, id string) (lookup.Story, error) {
	story, err := r.Reader.Incident(ctx, id)
	addChanges(story.Timeline.Context, false)
	return story, err
}

func (f *fixture) findWhatChanged(t *testing.T, p *tab) {
	p.open(f.open + "/incidents/" + stories.Shop)
	p.await(".context h2", "context, not blame")
	p.await(".context tbody", "dana@example.com")
	p.MustElementR(".context a", "around this time").MustClick()
	p.await("#found-title", "2 writes") // not that in another namespace
	p.MustElementR("tbody a", "deployments/cart").MustClick()
	p.await("#found-title", "1 write")
	p.await("del", "<b>cart:1")
	p.await("ins", "<b>cart:2")
	p.await(".field", "env[KEY].value")
	p.await(".command", "kubewitness restore deployments/cart --cluster prod -n shop --at 20")
	if strings.Contains(p.MustHTML(), "hunter") {
		t.Error("the page shows a variable's value")
	}
	p.enter("[name=around]", "5h")
	p.await(".empty", "No such write from")
	p.enter("[name=around]", "teatime")
	p.await("[role=alert]", "Check the field around")
}
