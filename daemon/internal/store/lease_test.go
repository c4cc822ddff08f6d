package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestBookmarkPassesToTheNextHolderOnly(t *testing.T) {
	ctx, s := t.Context(), open(t)
	take := func(holder string) *Lease {
		return must.Get(s.Acquire(ctx, JobLease("source", "a.b"), holder, func(string) bool { return false }))
	}
	first := take("a")
	if got := first.Bookmark(); got != nil {
		t.Errorf("a new lease has the bookmark %q", got)
	}
	padding := strings.Repeat("x", 10<<10)
	for i := range 30 {
		must.Do(first.SaveBookmark(ctx, fmt.Append(nil, padding, i)))
	}
	second := take("b")
	if err := first.SaveBookmark(ctx, []byte("late")); !errors.Is(err, ErrFenced) {
		t.Errorf("the former holder's write gives %v", err)
	}
	must.Do(second.Release(ctx))
	if got := strings.TrimPrefix(string(take("c").Bookmark()), padding); got != "29" {
		t.Errorf("got the bookmark %q", got)
	}
	if size := must.Get(s.info(ctx, stateStream, "")).State.Bytes; size > 2*maxOutdatedBytes {
		t.Errorf("old bookmarks take %d bytes", size)
	}
	if clusters := must.Get(s.LeasedClusters(ctx)); len(clusters) > 0 {
		t.Errorf("a job is taken for a cluster: %q", clusters)
	}
}

func TestLeaseRecordKeepsItsStoredNames(t *testing.T) {
	const stored = `{"format":1,"holder":"a","term":"T","position":7,"settled":"2026-01-02T03:04:05Z","chunks":[8,9],"crc":10,` +
		`"published":{"S":{"position":11,"index":12}},"bookmark":"eA=="}`
	if got := must.Get(json.Marshal(must.Get(decodeLeaseRecord([]byte(stored))))); string(got) != stored {
		t.Errorf("got %s", got)
	}
}
