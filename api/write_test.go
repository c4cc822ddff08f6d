package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

type largestWrite struct {
	bytes.Buffer
	largest int
}

func (w *largestWrite) Write(p []byte) (int, error) {
	w.largest = max(w.largest, len(p))
	return w.Buffer.Write(p)
}

func TestALongListIsWrittenInPiecesAsTheEncoderWould(t *testing.T) {
	type nested struct {
		Before string    `json:"before"`
		Inner  AlertList `json:"inner"`
		After  []int     `json:"after"`
	}
	for _, n := range []int{0, 1, longList + 1, 2*longList + 1, 5000} {
		list := AlertList{Truncated: true}
		for i := range n {
			list.Alerts = append(list.Alerts, alert.Alert{ID: fmt.Sprint(i), Summary: `<b> "alerts":[{}]`})
		}
		for _, value := range []any{list, nested{"a", list, []int{1}}} {
			var got largestWrite
			must.OK(t, writeJSON(&got, value))
			if want := string(must.Get(json.Marshal(value))) + "\n"; got.String() != want {
				t.Errorf("%d alerts in a %T give other bytes", n, value)
			}
			if got.largest > 64<<10 {
				t.Errorf("of %d alerts in a %T, %d bytes were written at once", n, value, got.largest)
			}
		}
	}
}

func TestALongListIsNotTakenForAShortOneOfTheSameName(t *testing.T) {
	value := struct{ Short, Long AlertList }{AlertList{Alerts: make([]alert.Alert, 1)}, AlertList{Alerts: make([]alert.Alert, 2*longList)}}
	var got bytes.Buffer
	must.OK(t, writeJSON(&got, value))
	if want := string(must.Get(json.Marshal(value))) + "\n"; got.String() != want {
		t.Error("the lists were mixed up")
	}
}
