package web

import (
	"io"
	"mime"
	"net/http"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/report"
)

// download is a page that the browser saves: what `incidents ID` prints with --output html or markdown.
type download struct {
	frame
	story    lookup.Story
	markdown bool
}

func (s *server) save(r *http.Request, f frame) (page, error) {
	file := r.PathValue("file")
	if file != "page.html" && file != "post-mortem.md" {
		return nil, errNoPage
	}
	story, err := lookup.Follow(r.Context(), s.Reader, r.PathValue("id"))
	return &download{f, story, file == "post-mortem.md"}, err
}

// write sets the headers only once the whole body has been made.
func (d *download) write(body io.Writer, header http.Header) (err error) {
	name, mediaType := "incident-"+d.story.ID+".html", htmlType
	if d.markdown {
		name, mediaType = "post-mortem-"+d.story.ID+".md", "text/markdown; charset=utf-8"
		err = report.NewIncident(&d.story, d.Now).WriteMarkdown(body, false)
	} else {
		err = WriteIncident(body, &d.story, d.Now)
	}
	if err == nil {
		header.Set("Content-Type", mediaType)
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return err
}
