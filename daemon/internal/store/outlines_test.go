package store

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

// filledHistory is a store's history, with a copy of all that it should hold.
type filledHistory struct {
	t        *testing.T
	store    *Store
	writer   *HistoryWriter
	position uint64
	now      time.Time
	all      []rules.Deletion
}

// add stores one entry's deletions for each count. A small count makes a part of a segment.
func (h *filledHistory) add(counts ...int) {
	for _, count := range counts {
		h.position++
		added := deletions(len(h.all), count, h.now.Add(time.Duration(h.position)*time.Minute-10*time.Hour))
		added[0].Actor.User = fmt.Sprint("user-", h.position)
		storeOutput(h.t, h.writer, h.position, rules.Output{Deletions: added})
		h.all = append(h.all, added...)
	}
}

// check compares the store's answers with those of a search that is given every deletion.
func (h *filledHistory) check(when string) {
	h.t.Helper()
	first := h.all[0]
	for _, q := range []history.Query{
		{Limit: 10}, {Name: first.Objects[0].Name}, {Name: "none"}, {Namespace: "team-3", Limit: 200}, {User: "user-1"}, {User: "user-*"},
		{Cluster: "other"}, {Until: first.Time.Add(time.Minute), Limit: 10},
	} {
		want := history.NewSearch(q)
		for _, d := range h.all {
			want.Add("prod", d)
		}
		if got := searchDeletions(h.t, h.store, q); !reflect.DeepEqual(got, want.Answer()) {
			h.t.Errorf("%s: %+v gives %d rows that are not the %d wanted", when, q, len(got.Deletions), len(want.Answer().Deletions))
		}
	}
	for _, q := range []history.Query{
		{}, {Namespace: "team-0"}, {User: "user-*"}, {User: h.all[1].Actor.User, Namespace: "team-1"}, {Until: first.Time.Add(2*time.Minute + time.Second)},
	} {
		q.Since, q.Until = h.now.Add(-24*time.Hour), cmp.Or(q.Until, h.now)
		got, want := history.NewCount(q, 60), history.NewCount(q, 60)
		must.Do(h.store.SearchDeletions(h.t.Context(), got))
		for _, d := range h.all {
			want.Add("prod", d)
		}
		if !reflect.DeepEqual(got.Chart(), want.Chart()) {
			h.t.Errorf("%s: the chart of %+v is %v, want %v", when, q, got.Chart(), want.Chart())
		}
	}
}

// bytesRead is how much a search for a name that does not exist fetches from NATS.
func (h *filledHistory) bytesRead() uint64 {
	conn := h.store.js.Conn()
	before := conn.Stats().InBytes
	searchDeletions(h.t, h.store, history.Query{Name: "none"})
	return conn.Stats().InBytes - before
}

func TestOutlinesAreOnlyACache(t *testing.T) {
	ctx, s := t.Context(), open(t)
	h := &filledHistory{t: t, store: s, writer: must.Get(acquire(t, s, "a").HistoryWriter(ctx)), now: time.Now().Truncate(time.Second)}
	h.add(50, 50, 30_000, 50, 30_000, 30_000, 50)
	h.check("with no outlines")
	whole := h.bytesRead()

	must.Do(errors.Join(s.SaveIndexes(ctx), restarted(t, s).SaveIndexes(ctx)))
	h.check("with outlines")
	if read := h.bytesRead(); read > whole/2 {
		t.Errorf("a search reads %d bytes with outlines, and %d without", read, whole)
	}

	must.Do(must.Get(s.js.Stream(ctx, indexStream)).DeleteMsg(ctx, 2))
	h.check("with an outline missing")

	must.Do(s.purge(ctx, historyStream, ">", 2))
	h.all = h.all[50:]
	h.check("with the first block aged out")

	must.Do(s.js.DeleteStream(ctx, historyStream))
	s = restarted(t, s)
	h.store, h.writer, h.all = s, must.Get(acquire(t, s, "b").HistoryWriter(ctx)), nil
	h.add(90_000, 50)
	h.check("with an earlier stream's outlines")
	must.Do(s.SaveIndexes(ctx))
	h.check("with the outlines made again")
	if read := h.bytesRead(); read > whole/2 {
		t.Errorf("a search reads %d of about %d bytes, after the outlines were made again", read, whole)
	}
}

func TestChartCountsPartsOnceAfterTheirOutlineHasOutlivedThem(t *testing.T) {
	ctx, s := t.Context(), open(t)
	h := &filledHistory{t: t, store: s, writer: must.Get(acquire(t, s, "a").HistoryWriter(ctx)), now: time.Now().Truncate(time.Second)}
	// Another cluster's deletions are too old for any question. They only complete the runs.
	busy := must.Get(must.Get(s.AcquireAlone(ctx, "busy", "a")).HistoryWriter(ctx))
	total := func() (sum int) {
		chart := history.NewCount(history.Query{Since: h.now.Add(-24 * time.Hour), Until: h.now}, 60)
		must.Do(s.SearchDeletions(ctx, chart))
		for _, bar := range chart.Chart().Bars {
			sum += bar.Count
		}
		return sum
	}
	for round, counts := range [][]int{{50, 50}, {180}, {50}} { // The second round's block merges the segment.
		h.add(counts...)
		before := total()
		storeOutput(t, busy, uint64(round+1), rules.Output{Deletions: deletions(0, 35_000, h.now.Add(-48*time.Hour))})
		must.Do(s.SaveIndexes(ctx))
		if after := total(); before != len(h.all) || after != len(h.all) {
			t.Errorf("round %d: the chart has %d of %d deletions, and %d once they have an outline", round, before, len(h.all), after)
		}
	}
	if info := must.Get(s.info(ctx, historyStream, historyPrefix+"prod.>")); len(info.State.Subjects) != 2 || info.State.Msgs == info.State.LastSeq {
		t.Errorf("no segment was merged: %+v", info.State)
	}
	if outlines := must.Get(s.info(ctx, indexStream, "")).State.Msgs; outlines < 3 {
		t.Errorf("there are %d outlines, want one for each round", outlines)
	}
}

func TestFormerOutlinesAreReplaced(t *testing.T) {
	ctx, s := t.Context(), open(t)
	h := &filledHistory{t: t, store: s, writer: must.Get(acquire(t, s, "a").HistoryWriter(ctx)), now: time.Now().Truncate(time.Second)}
	h.add(40_000)
	must.Get(s.js.Publish(ctx, indexPrefix+"history.1", []byte("an outline of version 1")))
	must.Do(s.SaveIndexes(ctx))
	if subjects := must.Get(s.info(ctx, indexStream, ">")).State.Subjects; len(subjects) != 1 || subjects[s.history.outlineSubject] != 1 {
		t.Errorf("the index has %v, want one outline of this version", subjects)
	}
}

func TestStretchesCoverTheSequencesInFewRequests(t *testing.T) {
	if got, want := stretches([]uint64{3, 4, 5, 9}), []run{{3, 5}, {9, 9}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	var odd []uint64
	for seq := uint64(1); seq < 100; seq += 2 {
		odd = append(odd, seq)
	}
	if got, want := stretches(odd), []run{{1, 99}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
