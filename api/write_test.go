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
	for _, n := range []int{0, 1, longList + 1, 5000} {
		list := AlertList{Truncated: true}
		for i := range n {
			list.Alerts = append(list.Alerts, alert.Alert{ID: fmt.Sprint(i), Summary: `<b> "alerts":[{}]`})
		}
		var got largestWrite
		must.OK(t, writeJSON(&got, list))
		if want := string(must.Get(json.Marshal(list))) + "\n"; got.String() != want {
			t.Errorf("%d alerts give other bytes", n)
		}
		if got.largest > 8<<10 {
			t.Errorf("of %d alerts, %d bytes were written at once", n, got.largest)
		}
	}
}
