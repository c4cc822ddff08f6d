package incidents

import "iter"

// maxIndexedLosses is for an object that is deleted and made again all day, as a lock may be. Each new
// loss is compared with those in the index, so without a limit each would take longer than the last.
const maxIndexedLosses = 64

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

// add puts a loss in the index. If its object has too many, the earliest that has come back leaves the index.
// That loss stays in its incident, or loose, but nothing more is learned about it.
func (index lossIndex) add(l *loss) {
	key := l.key()
	var last, earliestBack *loss
	count := 0
	for last = range index.of(key) {
		count++
		if last.aftermath().backAt != 0 && (earliestBack == nil || last.time < earliestBack.time) {
			earliestBack = last
		}
	}
	if last == nil {
		index[key] = l
		return
	}
	last.nextOfObject = l
	if count >= maxIndexedLosses && earliestBack != nil {
		index.remove(earliestBack)
	}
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
