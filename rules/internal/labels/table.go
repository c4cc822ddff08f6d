package labels

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	// maxTableBytes holds about 10,000 namespaces with five labels each.
	maxTableBytes = 8 << 20
	// These two stand for the memory that an entry and a label take beside their text.
	entryOverhead = 400
	labelOverhead = 40

	keepGone = record.Day
)

// labelled is what is known of one namespace or object.
type labelled struct {
	// Observations point to the labels and annotations too, so they are replaced and never changed.
	*alert.NamespaceMetadata
	// Seen is the event time at which it had these labels.
	Seen record.Time
	// Expires is the time of arrival at which it is forgotten. It is zero while the object exists and has labels.
	Expires record.Time
}

func (l labelled) size(key string) int {
	size := entryOverhead + len(key)
	for _, pairs := range []map[string]string{l.Labels, l.Annotations} {
		for name, value := range pairs {
			size += labelOverhead + len(name) + len(value)
		}
	}
	return size
}

type table struct {
	entries map[string]labelled
	bytes   int // the sum of the entries' sizes
}

func restoreTable(saved map[string]snapshot.Labelled) table {
	t := table{entries: map[string]labelled{}}
	for key, entry := range saved {
		t.set(key, labelled{&alert.NamespaceMetadata{Labels: entry.Labels, Annotations: entry.Annotations}, entry.Seen, entry.Expires})
	}
	return t
}

func (t *table) save() map[string]snapshot.Labelled {
	return snapshot.ConvertMap(t.entries, func(entry labelled) snapshot.Labelled {
		return snapshot.Labelled{Labels: entry.Labels, Annotations: entry.Annotations, Seen: entry.Seen, Expires: entry.Expires}
	})
}

func (t *table) set(key string, entry labelled) {
	t.remove(key)
	t.entries[key] = entry
	t.bytes += entry.size(key)
}

func (t *table) remove(key string) {
	if entry, ok := t.entries[key]; ok {
		delete(t.entries, key)
		t.bytes -= entry.size(key)
	}
}

// put notes the labels that an object had at an event time, unless later ones are known.
func (t *table) put(key string, shown *record.Labels, at, now record.Time) {
	// A time that lies in the future came from a wrong clock, and must not hold off the truth.
	if known := t.entries[key].Seen; at < known && known <= now {
		return
	}
	entry := labelled{NamespaceMetadata: &alert.NamespaceMetadata{Labels: shown.Labels, Annotations: shown.Annotations}, Seen: at}
	if len(entry.Labels)+len(entry.Annotations) == 0 {
		// An empty entry serves only to keep a late batch from bringing back labels that were removed.
		entry.Expires = now + record.Hour
	}
	t.set(key, entry)
}

// markGone lets an entry expire, unless the object has been seen again since it went.
func (t *table) markGone(key string, at, now record.Time) {
	if entry, ok := t.entries[key]; ok && entry.Seen <= at && entry.Expires == 0 {
		entry.Seen, entry.Expires = at, now+keepGone
		t.set(key, entry)
	}
}

func (t *table) expire(now record.Time) {
	for key, entry := range t.entries {
		if entry.Expires != 0 && entry.Expires <= now {
			t.remove(key)
		}
	}
}

// shrink brings a table that is over a limit down to three quarters of it, so that sorting is rare.
// What would expire anyway goes first, then what was seen longest ago. It returns how many it
// dropped of the objects that still exist.
func (t *table) shrink(limit int) (lost int) {
	if t.bytes <= limit {
		return 0
	}
	const never = record.Time(1<<63 - 1)
	keys := slices.SortedFunc(maps.Keys(t.entries), func(a, b string) int {
		x, y := t.entries[a], t.entries[b]
		return cmp.Or(cmp.Compare(cmp.Or(x.Expires, never), cmp.Or(y.Expires, never)), cmp.Compare(x.Seen, y.Seen), cmp.Compare(a, b))
	})
	for _, key := range keys {
		if t.bytes <= limit*3/4 {
			break
		}
		if t.entries[key].Expires == 0 {
			lost++
		}
		t.remove(key)
	}
	return lost
}
