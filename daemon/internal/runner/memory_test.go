package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

func TestSharesOfMemory(t *testing.T) {
	for name, c := range map[string]struct {
		others []need
		own    need
		want   int
	}{
		"all fit":                        {[]need{{bytes: 300}}, need{bytes: 700}, 1000},
		"a flood has what is left":       {[]need{{bytes: 100}, {bytes: 200}}, need{bytes: 5000}, 700},
		"a flood takes no equal part":    {[]need{{bytes: 5000, isUrgent: true}}, need{bytes: 400}, 250},
		"equals share equally":           {slices.Repeat([]need{{bytes: 900}}, 3), need{bytes: 900}, 250},
		"an outage in a crowded fleet":   {slices.Repeat([]need{{bytes: 20}}, 99), need{bytes: 900, isUrgent: true}, 505},
		"a small outage leaves the rest": {[]need{{bytes: 100, isUrgent: true}}, need{bytes: 2000}, 900},
	} {
		l := ledger{needs: map[string]need{}}
		for i, n := range c.others {
			l.note(fmt.Sprint(i), n)
		}
		l.note("own", c.own)
		if got := l.share("own", 1000); got != c.want {
			t.Errorf("%s: got %d of 1000 bytes, want %d", name, got, c.want)
		}
	}
}

func TestAClusterBeyondItsShareShrinksAndGoesOnAlerting(t *testing.T) {
	const memory = 200 << 10
	r := newRig(t)
	r.enginesMemory = func() int { return memory }
	_, crash := r.start()
	r.delete("eve", 0, 1500)
	testenv.Eventually(t, func() error {
		if testutil.ToFloat64(r.Health.Evictions.WithLabelValues("prod", "memory")) == 0 {
			return errors.New("it has not shrunk")
		}
		return nil
	})
	if err := crash(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	stop, _ := r.start()
	r.delete("bob", 0, 10)
	r.awaitBulkDeletes("bob:1 eve:1")
	must.Do(stop())
	must.Get(r.takeLease().Load(t.Context(), func(snapshot io.Reader) error {
		if size := must.Get(rules.ReadEngine(snapshot)).Size(); size > memory+20<<10 {
			t.Errorf("its state takes %d bytes after a restart", size)
		}
		return nil
	}))
	if !strings.Contains(r.log.String(), "memory is short") {
		t.Errorf("the log does not say so: %s", r.log)
	}
}
