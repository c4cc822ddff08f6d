package jsonwalk

import "github.com/kubewitness/kubewitness/internal/jsonview"

// Walker lets one piece of code read from a Decoder, or from a value that is in memory. See Decoder for its methods.
type Walker interface {
	Kind() byte
	Skip() error
	Members(read func(name string) error) error
	Elements(read func() error) error
	WholeUpTo(size int) ([]byte, error)
	View() (v jsonview.Value, large *Decoder, err error)
}

// View is Whole for a caller that will look inside the value. If that cannot be taken whole, it gives the decoder instead.
func (d *Decoder) View() (v jsonview.Value, large *Decoder, err error) {
	raw, err := d.Whole()
	if raw == nil && err == nil {
		return v, d, nil
	}
	return jsonview.Parse(raw), nil, err
}

// Through walks a value without validating it again, however deep the walk goes. It takes every part whole.
func Through(v jsonview.Value) Walker { return &viewer{v} }

type viewer struct{ next jsonview.Value }

func (v *viewer) Kind() byte                              { return v.next.Kind() }
func (v *viewer) Skip() error                             { return nil }
func (v *viewer) WholeUpTo(int) ([]byte, error)           { return v.next.Raw(), nil }
func (v *viewer) View() (jsonview.Value, *Decoder, error) { return v.next, nil, nil }

func (v *viewer) Members(read func(name string) error) error {
	for name, member := range v.next.Members() {
		v.next = member
		if err := read(name); err != nil {
			return err
		}
	}
	return nil
}

func (v *viewer) Elements(read func() error) error {
	for v.next = range v.next.Items() {
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}
