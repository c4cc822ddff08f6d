package jsonwalk

import (
	"errors"

	json "github.com/goccy/go-json/v2"

	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// ErrNotWhole is the error for a value that should be a whole number.
var ErrNotWhole = errors.New("not a whole number")

var rewrittenNumbers = json.WithUnmarshalers(json.JoinUnmarshalers(wholeNumbers[int](), wholeNumbers[int32](), wholeNumbers[int64]()))

func wholeNumbers[T int | int32 | int64]() *json.Unmarshalers {
	return json.UnmarshalFunc(func(raw []byte, into *T) error {
		if raw[0] == 'n' {
			return nil
		}
		n, ok := jsonview.WholeNumber(raw)
		if !ok || int64(T(n)) != n {
			return ErrNotWhole
		}
		*into = T(n)
		return nil
	})
}
