package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/wording"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets/style.css
	style string
	// searchScript searches an incident's objects in a file, where there is no server to ask.
	//go:embed assets/search.js
	searchScript string
	//go:embed assets/live.js
	liveScript string
)

// contentPolicy allows our own style and scripts, by their digests, and no request at all.
var contentPolicy = "default-src 'none'; base-uri 'none'; img-src data:; style-src " + digest(style) + "; script-src " + digest(searchScript) + " " + digest(liveScript)

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// templates are parsed on first use, since most commands show no page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(style) },
		"script":   func() template.JS { return template.JS(searchScript) },
		"live":     func() template.JS { return template.JS(liveScript) },
		"policy":   func() string { return contentPolicy + "; form-action 'none'" },
		"plain":    text.Plain,
		"percent":  func(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) + "%" },
		"datetime": wording.Time,
		"clock":    func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"date":     func(t time.Time) string { return t.UTC().Format(time.DateOnly) },
		"number":   wording.Number,
		"count":    wording.Count,
		"capital":  wording.Capital,
		"request":  wording.Request,
		"person":   wording.Person,
		"list":     text.List,
		"stateNow": report.StateNow,
		"handled":  report.Handled,
		"tally":    report.Tally,
		"meaning":  report.Meaning,
	}).ParseFS(templateFiles, "templates/*.html"))
})

// frame holds what every page has.
type frame struct {
	// Template names the template that shows the page.
	Template, Title string
	// Root is the relative address of the top of the site.
	Root string
	// Now is the time at which ages are measured.
	Now time.Time
	// Problem says what is wrong with a form that was sent.
	Problem string
	// GapNotes name the gaps in the audit log that lie in the page's period.
	GapNotes []alert.Step
	// File is set for a page that is saved as a file. It has no server to link to.
	File bool
	// Bare is set for a page that is shown before signing in. It has no menu.
	Bare     bool
	SignedIn bool
	// Refresh is how many seconds the page waits before it brings itself up to date. Zero is never.
	Refresh int
}

// page is a struct that embeds a frame.
type page interface{ base() *frame }

func (f *frame) base() *frame { return f }

func newFrame(r *http.Request) frame {
	return frame{Root: "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1), Now: time.Now()}
}

// messagePage says why there is nothing to show.
type messagePage struct {
	frame
	Text string
}

func message(f frame, title, reason string) *messagePage {
	f.Template, f.Title = "message", title
	return &messagePage{f, sentence(reason)}
}

// sentence makes an error's words stand by themselves.
func sentence(words string) string {
	if strings.HasSuffix(words, "?") {
		return wording.Capital(words)
	}
	return wording.Capital(words) + "."
}

func render(w io.Writer, p page) error { return templates().ExecuteTemplate(w, p.base().Template, p) }

const htmlType = "text/html; charset=utf-8"

// respond renders the whole page before it sends any, so that a failure is never half a page.
func respond(w http.ResponseWriter, code int, p page) {
	var body bytes.Buffer
	var err error
	w.Header().Set("Content-Type", htmlType)
	if file, toSave := p.(*download); toSave {
		err = file.write(&body, w.Header())
	} else {
		err = render(&body, p)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(code)
	_, _ = body.WriteTo(w) // An error means that the browser has gone.
}

// form holds the filled-in fields of a page's filters.
type form struct {
	url.Values
	// clusters are those that the field "cluster" offers.
	clusters []string
}

// readForm keeps the known fields. Others are ignored, because mail and chat programs add their own to links.
func readForm(r *http.Request, fields ...string) form {
	f, given := form{Values: url.Values{}}, r.URL.Query()
	for _, name := range fields {
		if value := strings.TrimSpace(given.Get(name)); value != "" {
			f.Set(name, value)
		}
	}
	return f
}

// With gives the query of the same page with some fields changed. It takes a name and a value in turn.
func (f form) With(changes ...string) string {
	changed := url.Values{}
	maps.Copy(changed, f.Values)
	for change := range slices.Chunk(changes, 2) {
		changed.Set(change[0], change[1])
	}
	return "?" + changed.Encode()
}

// choice is an option of a menu.
type choice struct {
	Value, Label string
	Chosen       bool
}

// Periods are the choices for the field "since". One that came in a link is added to them.
func (f form) Periods() []choice {
	choices := []choice{{Value: "1h", Label: "Last hour"}, {Value: "24h", Label: "Last 24 hours"},
		{Value: "7d", Label: "Last 7 days"}, {Value: "30d", Label: "Last 30 days"}, {Value: "365d", Label: "Last year"}}
	since := f.Get("since")
	for i := range choices {
		if choices[i].Value == since {
			choices[i].Chosen = true
			return choices
		}
	}
	return append(choices, choice{since, "Since " + since, true})
}

// Clusters are the choices for the field "cluster". One that came in a link is added to them.
func (f form) Clusters() []choice {
	names, chosen := f.clusters, f.Get("cluster")
	if chosen != "" && !slices.Contains(names, chosen) {
		names = append(slices.Clip(names), chosen)
	}
	choices := []choice{{Label: "Any"}}
	for _, name := range names {
		choices = append(choices, choice{name, name, name == chosen})
	}
	return choices
}

// Choices are the given values of a field, after one that leaves it empty.
func (f form) Choices(name string, values ...string) []choice {
	choices := []choice{{Label: "Any"}}
	for _, value := range values {
		choices = append(choices, choice{value, wording.Capital(value), f.Get(name) == value})
	}
	return choices
}
