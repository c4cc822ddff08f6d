// Package fakepager has strict stand-ins for PagerDuty's Events API v2 and a Microsoft Teams workflow.
// Each fails the test for a request that its maker's documentation does not allow.
package fakepager

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// RoutingKey is the integration key that the fake takes.
const RoutingKey = "0123456789abcdef0123456789abcdef"

// PagerDuty turns events into pages as the real service does: a trigger opens a page unless one with
// its key is open, and any other event for a key with no open page is dropped.
type PagerDuty struct {
	URL string
	t   testing.TB

	mu     sync.Mutex
	pages  []*Page
	faults []Fault
	calls  int
}

// Page is one of PagerDuty's alerts.
type Page struct {
	Key, Summary, Severity string
	// Status is "triggered", "acknowledged" or "resolved".
	Status   string
	Triggers int
	Links    []string
	Details  string // The custom details, as JSON.
}

// Fault is a way for one call to fail.
type Fault struct {
	Status int
	Hang   bool // No answer comes until the client gives up.
	Late   bool // The call takes effect before it fails.
}

type event struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	Key        string `json:"dedup_key"`
	Client     string `json:"client"`
	ClientURL  string `json:"client_url"`
	Links      []struct {
		Href string `json:"href"`
		Text string `json:"text"`
	} `json:"links"`
	Payload *struct {
		Summary   string                     `json:"summary"`
		Source    string                     `json:"source"`
		Severity  string                     `json:"severity"`
		Timestamp time.Time                  `json:"timestamp"`
		Component string                     `json:"component"`
		Group     string                     `json:"group"`
		Class     string                     `json:"class"`
		Details   map[string]json.RawMessage `json:"custom_details"`
	} `json:"payload"`
}

// NewPagerDuty starts a server on loopback, for as long as the test lasts.
func NewPagerDuty(t testing.TB) *PagerDuty {
	p := &PagerDuty{t: t}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v2/enqueue", p.enqueue)
	server := httptest.NewServer(mux)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	p.URL = server.URL + "/v2/enqueue"
	return p
}

// FailNext queues faults, one for each of the next calls.
func (p *PagerDuty) FailNext(faults ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, faults...)
}

// Calls counts the calls, failed ones too.
func (p *PagerDuty) Calls() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls
}

// Pages gives every page that has been opened, oldest first.
func (p *PagerDuty) Pages() []Page {
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []Page
	for _, page := range p.pages {
		list = append(list, *page)
	}
	return list
}

// decode reads a JSON request that has no field but those of into.
func decode(r *http.Request, body []byte, limit int, into any) error {
	if r.Header.Get("Content-Type") != "application/json" || len(body) > limit || !utf8.Valid(body) {
		return fmt.Errorf("want JSON of at most %d bytes, and got %d bytes of %s", limit, len(body), r.Header.Get("Content-Type"))
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

func (p *PagerDuty) enqueue(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client went away.
	}
	var e event
	if err := errors.Join(decode(r, body, 512<<10, &e), e.check()); err != nil {
		p.t.Errorf("fakepager: PagerDuty refuses this: %v\n%s", err, body)
		http.Error(w, `{"status":"invalid event"}`, http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	p.calls++
	fault := Fault{Status: http.StatusAccepted, Late: true}
	if len(p.faults) > 0 {
		fault, p.faults = p.faults[0], p.faults[1:]
	}
	if fault.Late {
		p.apply(e)
	}
	p.mu.Unlock()
	if fault.Hang {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(fault.Status)
}

func (e *event) check() error {
	switch {
	case e.RoutingKey != RoutingKey:
		return errors.New("the routing key is wrong")
	case e.Key == "" || len(e.Key) > 255:
		return errors.New("without a dedup_key of at most 255 characters, the page could never be resolved")
	case e.Action == "acknowledge", e.Action == "resolve":
		return nil
	case e.Action != "trigger" || e.Payload == nil:
		return errors.New("want a trigger with a payload, an acknowledge or a resolve")
	case e.Payload.Summary == "" || utf8.RuneCountInString(e.Payload.Summary) > 1024 || e.Payload.Source == "":
		return errors.New("want a source, and a summary of at most 1024 characters")
	case !slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity):
		return errors.New("the severity is unknown")
	}
	for _, link := range e.Links {
		if link.Href == "" {
			return errors.New("a link has no href")
		}
	}
	return nil
}

func (p *PagerDuty) apply(e event) {
	i := slices.IndexFunc(p.pages, func(page *Page) bool { return page.Key == e.Key && page.Status != "resolved" })
	if i < 0 && e.Action == "trigger" {
		details, _ := json.Marshal(e.Payload.Details) // It has just been decoded.
		page := &Page{Key: e.Key, Summary: e.Payload.Summary, Severity: e.Payload.Severity, Status: "triggered", Details: string(details)}
		for _, link := range e.Links {
			page.Links = append(page.Links, link.Href)
		}
		i, p.pages = len(p.pages), append(p.pages, page)
	}
	switch {
	case i < 0:
	case e.Action == "trigger":
		p.pages[i].Triggers++
	default:
		p.pages[i].Status = e.Action + "d"
	}
}
