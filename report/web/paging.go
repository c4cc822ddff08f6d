package web

import (
	"strconv"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
)

// A list is newest first, and many rows can have the same time. So the next page is asked for by the time of
// the last row shown, which is "until", and by how many rows of just that time have been shown, which is "skip".

// skipped is how many rows a page must ask for beyond its own.
func (f form) skipped() int {
	skip, _ := strconv.Atoi(f.Get("skip")) // Anything else means none.
	return min(max(skip, 0), lookup.MaxLimit)
}

// turnPage drops the rows that earlier pages have shown. If there are more, older is the query of the next page.
func turnPage[Row any](f form, rows []Row, more bool, timeOf func(*Row) time.Time) (shown []Row, older string) {
	shown = rows[min(f.skipped(), len(rows)):]
	if !more || len(shown) == 0 {
		return shown, ""
	}
	last, skip := timeOf(&rows[len(rows)-1]), 0
	for i := range rows {
		if timeOf(&rows[i]).Equal(last) {
			skip++
		}
	}
	return shown, f.With("until", last.UTC().Format(time.RFC3339Nano), "skip", strconv.Itoa(skip))
}
