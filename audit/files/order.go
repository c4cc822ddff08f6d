package files

import "time"

// order notes which way the times in an input run. Log stores export the newest event first
// unless they are told otherwise.
type order struct {
	earliest, last time.Time
	events         int
	rises, falls   int
}

func (o *order) add(t time.Time) {
	o.events++
	switch {
	case t.IsZero():
		return
	case o.last.IsZero():
		o.earliest = t
	case t.After(o.last):
		o.rises++
	case t.Before(o.last):
		o.falls++
		if t.Before(o.earliest) {
			o.earliest = t
		}
	}
	o.last = t
}

// join adds the stretch of input that comes next.
func (o *order) join(next order) {
	if next.rises+next.falls == 0 && next.events > 0 { // its only step is the one that leads to it
		o.add(next.last)
		next.events--
	}
	o.events, o.rises, o.falls = o.events+next.events, o.rises+next.rises, o.falls+next.falls
}

// known reports whether enough has been seen to tell.
func (o *order) known() bool { return o.events >= 64 }

// newestFirst allows for the slight disorder of any log.
func (o *order) newestFirst() bool { return o.falls > 4*o.rises }
