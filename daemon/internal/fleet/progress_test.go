package fleet

import (
	"fmt"
	"testing"
	"time"
)

func TestCorrelatingNeedsEventsAndEveryClusterAndNoStall(t *testing.T) {
	for want, other := range map[string]beat{
		"<nil>":                                  {Jobs: []string{"prod"}, Receiving: true},
		"no events are arriving":                 {Jobs: []string{"prod"}},
		"a replica has stalled":                  {Jobs: []string{"prod"}, Receiving: true, Stalled: true},
		"no replica is correlating cluster prod": {Receiving: true},
	} {
		f := New(Options{})
		f.Add(Job{Name: "prod", Stage: Correlating})
		other.ID = "other"
		f.noteBeat(beat{ID: f.id}, time.Now())
		f.noteBeat(other, time.Now())
		f.listeningSince = time.Now().Add(-time.Minute)
		if got := fmt.Sprint(f.Correlating()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
