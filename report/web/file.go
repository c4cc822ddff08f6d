package web

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
)

// maxInFull is how many incidents the file of a list shows in full.
const maxInFull = 25

// WriteIncident writes an incident's page as a file that needs nothing else.
func WriteIncident(w io.Writer, story *lookup.Story, now time.Time) error {
	return writeFile(w, newIncidentPage(frame{File: true, Now: now}, story, form{}))
}

// WriteList writes the list of incidents as a file that needs nothing else. A file cannot link to
// the incidents' pages, so it holds the latest of them below the list.
func WriteList(ctx context.Context, w io.Writer, reader lookup.Reader, q lookup.IncidentQuery, now time.Time) error {
	p := &listPage{frame: frame{Template: "list", Title: "Incidents", File: true, Now: now}}
	if err := p.read(ctx, reader, q); err != nil {
		return err
	}
	for _, in := range p.Incidents[:min(len(p.Incidents), maxInFull)] {
		story, err := reader.Incident(ctx, in.ID)
		if err != nil {
			return err
		}
		p.InFull = append(p.InFull, newIncidentPage(p.frame, &story, form{}).View)
	}
	return writeFile(w, p)
}

func writeFile(w io.Writer, p page) error {
	buffered := bufio.NewWriter(w)
	if err := render(buffered, p); err != nil {
		return err
	}
	return buffered.Flush()
}
