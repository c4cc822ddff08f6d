package fleet

import "slices"

// SetFailing says whether a source that this replica runs is failing. The other replicas learn of it
// with the next beat, since any of them may correlate the clusters that the source feeds.
func (f *Fleet) SetFailing(source string, failing bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failing = slices.DeleteFunc(f.failing, func(name string) bool { return name == source })
	if failing {
		f.failing = append(f.failing, source)
	}
}

// IsFailing reports whether a source is failing on any replica that is alive.
func (f *Fleet) IsFailing(source string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, m := range f.members {
		if id != f.id && slices.Contains(m.failing, source) {
			return true
		}
	}
	return slices.Contains(f.failing, source)
}
