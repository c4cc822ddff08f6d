package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

const (
	batchSize   = 400
	stampLayout = "2006-01-02T15:04:05.000000Z"
	listStart   = `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[`
)

// corpus is events in batches, which can be given fresh IDs and times in place.
type corpus struct {
	lines         [][]byte
	reads         [][]byte // those of the lines that only read
	batches       []*batch
	events, bytes int
	next          int
}

type batch struct {
	body       []byte
	events     int
	ids, times []int // where they begin
}

// loadCorpora gives every event of the recordings in expected.json, and those of them that delete an object.
func loadCorpora() (mix, deletions *corpus, err error) {
	index, err := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "recordings", "expected.json"))
	if err != nil {
		return nil, nil, err
	}
	var names map[string]json.RawMessage
	if err := json.Unmarshal(index, &names); err != nil {
		return nil, nil, err
	}
	var all, reads, deleting [][]byte
	for _, name := range slices.Sorted(maps.Keys(names)) {
		log, err := testenv.ReadRecording(name)
		if err != nil {
			return nil, nil, err
		}
		for line := range bytes.Lines(log) {
			var e struct {
				Stage, Verb string
				User        struct{ Username string }
			}
			if err := json.Unmarshal(line, &e); err != nil {
				return nil, nil, err
			}
			all = append(all, bytes.TrimSpace(line))
			if e.Verb == "get" || e.Verb == "list" || e.Verb == "watch" {
				reads = append(reads, bytes.TrimSpace(line))
			}
			// Not a kubelet's last delete, nor an empty sweep: those are cheap, and no deletions.
			if e.Stage == "ResponseComplete" && e.Verb == "delete" && !bytes.HasPrefix([]byte(e.User.Username), []byte("system:node:")) {
				deleting = append(deleting, bytes.TrimSpace(line))
			}
		}
	}
	mix = newCorpus(all)
	mix.reads = reads
	return mix, newCorpus(spread(deleting)), nil
}

// loadOrdinary gives all the recordings of ordinary work.
func loadOrdinary() (*corpus, error) {
	return loadLogs(filepath.Join(testenv.Root(), "testdata", "ordinary", "*.jsonl.gz"))
}

// loadLogs gives the events of the files that match a pattern.
func loadLogs(pattern string) (*corpus, error) {
	names, err := filepath.Glob(pattern)
	if err != nil || len(names) == 0 {
		return nil, fmt.Errorf("no file matches %s", pattern)
	}
	var all [][]byte
	for _, name := range names {
		log, err := os.ReadFile(name)
		if plain, notGzip := gzip.NewReader(bytes.NewReader(log)); notGzip == nil {
			log, err = io.ReadAll(plain)
		}
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(log) {
			all = append(all, bytes.TrimSpace(line))
		}
	}
	return newCorpus(all), nil
}

// spread repeats the deletions in many namespaces, up to about the mix's size.
func spread(lines [][]byte) (all [][]byte) {
	namespace := regexp.MustCompile(`("namespace":"|/namespaces/)`)
	for n := 0; len(all) < 10_000; n++ {
		for _, line := range lines {
			line = namespace.ReplaceAll(line, fmt.Appendf(nil, "${1}team%c-", 'a'+n))
			all = append(all, identifier.ReplaceAll(line, fmt.Appendf(nil, "${1}00000000-%04x", n)))
		}
	}
	return all
}

var (
	identifier = regexp.MustCompile(`("(?:auditID|uid)":")[0-9a-f]{8}-[0-9a-f]{4}`)
	stamp      = regexp.MustCompile(`("(?:requestReceived|stage)Timestamp":")`)
)

func newCorpus(lines [][]byte) *corpus {
	c := &corpus{lines: lines, events: len(lines)}
	for chunk := range slices.Chunk(lines, batchSize) {
		b := batchOf(chunk)
		c.batches, c.bytes = append(c.batches, b), c.bytes+len(b.body)
	}
	return c
}

func batchOf(events [][]byte) *batch { return newBatch(eventList(events), len(events)) }

func eventList(events [][]byte) []byte {
	return slices.Concat([]byte(listStart), bytes.Join(events, []byte(",")), []byte("]}"))
}

func newBatch(body []byte, events int) *batch {
	b := &batch{body: body, events: events}
	for _, m := range identifier.FindAllSubmatchIndex(body, -1) {
		b.ids = append(b.ids, m[3])
	}
	for _, m := range stamp.FindAllIndex(body, -1) {
		b.times = append(b.times, m[1])
	}
	return b
}

// refresh makes the batch's requests and objects those of a round, at a time.
func (b *batch) refresh(round int, t time.Time) {
	id, now := fmt.Appendf(nil, "%08x", round), t.UTC().AppendFormat(nil, stampLayout)
	for _, at := range b.ids {
		copy(b.body[at:], id)
	}
	for _, at := range b.times {
		copy(b.body[at:], now)
	}
}

// take gives the next batch, fresh. It stays valid until the corpus has gone round.
func (c *corpus) take() *batch {
	b := c.batches[c.next%len(c.batches)]
	b.refresh(c.next/len(c.batches), time.Now())
	c.next++
	return b
}
