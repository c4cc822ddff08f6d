// Package recent has maps that forget by age and by size, the same way on every run.
package recent

// Map keeps two generations and drops the older one whole, so forgetting needs no ordering.
// The zero value is empty. Checkpoints store it as it is, under these numbers.
type Map[K comparable, V any] struct {
	New   map[K]V `cbor:"1,keyasint,omitempty"`
	Old   map[K]V `cbor:"2,keyasint,omitempty"`
	Since int64   `cbor:"3,keyasint,omitempty"`
}

// Get looks in both generations.
func (m *Map[K, V]) Get(k K) (V, bool) {
	if v, ok := m.New[k]; ok {
		return v, true
	}
	v, ok := m.Old[k]
	return v, ok
}

// Put stores v, and returns how many entries it had to drop to stay within limit.
func (m *Map[K, V]) Put(k K, v V, limit int) (dropped int) {
	if len(m.New) >= limit/2 {
		dropped = len(m.Old)
		m.Old, m.New = m.New, nil
	}
	if m.New == nil {
		m.New = map[K]V{}
	}
	m.New[k] = v
	return dropped
}

// Delete forgets one entry.
func (m *Map[K, V]) Delete(k K) {
	delete(m.New, k)
	delete(m.Old, k)
}

// Age forgets entries that were last put between keep and twice keep ago. If the clock has gone back,
// it counts from the new time.
func (m *Map[K, V]) Age(now, keep int64) {
	m.Since = min(m.Since, now)
	if now-m.Since >= keep {
		m.Old, m.New, m.Since = m.New, nil, now
	}
}

// Len counts the entries. One that is in both generations counts twice.
func (m *Map[K, V]) Len() int { return len(m.New) + len(m.Old) }

// DropOlder forgets the older generation, or the only one, and returns how many entries that had.
func (m *Map[K, V]) DropOlder() (dropped int) {
	if len(m.Old) == 0 {
		m.Old, m.New = m.New, nil
	}
	dropped, m.Old = len(m.Old), nil
	return dropped
}
