package incidents

import "iter"

// lossIndex finds the losses of an object by its record.ObjectKey, in the order in which they were added.
// Nearly every object has only one, so the others hang from that one, and there is no list for each object.
type lossIndex map[uint64]*loss

func (index lossIndex) of(object uint64) iter.Seq[*loss] {
	return func(yield func(*loss) bool) {
		for l := index[object]; l != nil; l = l.nextOfObject {
			if !yield(l) {
				return
			}
		}
	}
}

func (index lossIndex) add(l *loss) {
	key := l.key()
	last := index[key]
	if last == nil {
		index[key] = l
		return
	}
	for last.nextOfObject != nil {
		last = last.nextOfObject
	}
	last.nextOfObject = l
}

func (index lossIndex) remove(l *loss) {
	key, next := l.key(), l.nextOfObject
	switch first := index[key]; {
	case first == l && next == nil:
		delete(index, key)
	case first == l:
		index[key] = next
	default:
		for earlier := range index.of(key) {
			if earlier.nextOfObject == l {
				earlier.nextOfObject = next
			}
		}
	}
	l.nextOfObject = nil
}
