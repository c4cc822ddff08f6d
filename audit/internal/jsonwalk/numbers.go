package jsonwalk

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	json "github.com/goccy/go-json/v2"
)

// ErrNotWhole is the error for a value that should be a whole number.
var ErrNotWhole = errors.New("not a whole number")

// WholeNumber reads a JSON value as a whole number. Log stores and data tools also write 30 as
// 30.0, 3.0E1 or "30".
func WholeNumber(raw []byte) (int64, bool) {
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(string(bytes.Trim(raw, `"`)), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return 0, false
	}
	return int64(f), true
}

var (
	rewrittenNumbers = json.WithUnmarshalers(json.JoinUnmarshalers(wholeNumbers[int](), wholeNumbers[int32](), wholeNumbers[int64]()))
	asRewritten      = json.JoinOptions(asKubernetes, rewrittenNumbers)
)

func wholeNumbers[T int | int32 | int64]() *json.Unmarshalers {
	return json.UnmarshalFunc(func(raw []byte, into *T) error {
		if raw[0] == 'n' {
			return nil
		}
		n, ok := WholeNumber(raw)
		if !ok || int64(T(n)) != n {
			return ErrNotWhole
		}
		*into = T(n)
		return nil
	})
}

// UnmarshalRewritten is a slower Unmarshal that takes every form of a WholeNumber.
func UnmarshalRewritten(data []byte, v any) error { return json.Unmarshal(data, v, asRewritten) }
