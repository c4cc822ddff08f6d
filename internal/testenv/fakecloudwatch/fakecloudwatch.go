// Package fakecloudwatch is CloudWatch Logs' FilterLogEvents on loopback, as awkward as AWS says
// that it may be: pages are short, some are empty, and calls beyond the quota are throttled. It
// refuses whatever it does not know, so that a test cannot pass on a request that AWS would read
// differently. It was written from the API's reference, not from recorded traffic.
package fakecloudwatch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// What a client must sign its calls with. The signature itself is not verified.
const (
	Region          = "eu-west-1"
	AccessKeyID     = "AKIDEXAMPLE"
	SecretAccessKey = "not-a-real-key"
)

// Options say how awkward the server is.
type Options struct {
	// PageSize is the most events in a page. Zero means AWS's own limit.
	PageSize int
	// CallsPerSecond is the quota. Zero means none.
	CallsPerSecond int
}

// Server is a running fake. It is safe for concurrent use.
type Server struct {
	URL     string
	options Options

	mu        sync.Mutex
	groups    map[string][]logEvent
	denied    map[string]bool
	archived  map[string]bool // of the Infrequent Access class
	searches  []search        // A token is an index into this.
	recent    []time.Time
	throttle  int
	stats     Stats
	lastEvent int
}

// Stats count what the server has answered.
type Stats struct{ Calls, Throttled, EmptyPages, Events, Bytes int }

type logEvent struct {
	ID            string `json:"eventId"`
	Stream        string `json:"logStreamName"`
	Timestamp     int64  `json:"timestamp"`
	IngestionTime int64  `json:"ingestionTime"`
	Message       string `json:"message"`
}

// query is a request without its token.
type query struct {
	Group        string   `json:"logGroupName"`
	StreamPrefix string   `json:"logStreamNamePrefix"`
	Streams      []string `json:"logStreamNames"`
	Pattern      string   `json:"filterPattern"`
	Start        int64    `json:"startTime"`
	End          int64    `json:"endTime"`
	Limit        int      `json:"limit"`
}

// search is how far the pages of one query have come.
type search struct {
	query query
	after logEvent
	pages int
}

// New makes a server that has no port, for a test with a simulated clock. Call it through Do.
func New(options Options) *Server {
	options.PageSize = cmp.Or(options.PageSize, 10_000)
	return &Server{options: options, groups: map[string][]logEvent{}, denied: map[string]bool{}, archived: map[string]bool{}}
}

// Do makes the server an HTTP client for the SDK.
func (s *Server) Do(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	s.serve(answer, r)
	return answer.Result(), nil
}

// Start starts a server that the test's end stops.
func Start(t testing.TB, options Options) *Server {
	s := New(options)
	listening := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

// Put adds an event to a log group, which it makes if need be. The time may be that of other events,
// or before them.
func (s *Server) Put(group, stream string, at time.Time, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastEvent++
	event := logEvent{fmt.Sprintf("%056d", s.lastEvent), stream, at.UnixMilli(), time.Now().UnixMilli(), message}
	i, _ := slices.BinarySearchFunc(s.groups[group], event, inOrder)
	s.groups[group] = slices.Insert(s.groups[group], i, event)
}

func inOrder(a, b logEvent) int {
	return cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), cmp.Compare(a.ID, b.ID))
}

// Deny takes away, or gives back, the permission to read a log group.
func (s *Server) Deny(group string, denied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied[group] = denied
}

// MakeInfrequentAccess gives a log group the class that cannot be filtered.
func (s *Server) MakeInfrequentAccess(group string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.archived[group] = true
}

// Throttle refuses the next calls, as when another program has used up the quota.
func (s *Server) Throttle(calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle = calls
}

// Stats gives the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// refusal is the body of an error, which always has the status 400.
type refusal struct {
	Type    string `json:"__type"`
	Message string `json:"message"`
}

type page struct {
	Events    []logEvent `json:"events"`
	NextToken string     `json:"nextToken,omitempty"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	answer, refused := s.answer(r)
	// The only error of either encoding is that the client has gone.
	if refused != nil {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(refused)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

var (
	signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + AccessKeyID + `/\d{8}/` + Region + `/logs/aws4_request, `)
	// knownPatterns are the two forms of filter pattern that the fake knows: any of some terms, and one term without another.
	knownPatterns = regexp.MustCompile(`^(\?"[^" ]+"( \?"[^" ]+")*|"[^" ]+" -"[^" ]+")?$`)
)

func (s *Server) answer(r *http.Request) (page, *refusal) {
	var request struct {
		query
		Token string `json:"nextToken"`
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Calls++
	_, exists := s.groups[request.Group]
	switch {
	case r.Header.Get("X-Amz-Target") != "Logs_20140328.FilterLogEvents":
		return page{}, &refusal{"UnknownOperationException", r.Header.Get("X-Amz-Target")}
	case !signature.MatchString(r.Header.Get("Authorization")):
		return page{}, &refusal{"UnrecognizedClientException", "The security token included in the request is invalid."}
	case err != nil:
		return page{}, &refusal{"SerializationException", err.Error()}
	case s.overQuota():
		s.stats.Throttled++
		return page{}, &refusal{"ThrottlingException", "Rate exceeded"}
	case s.denied[request.Group]:
		return page{}, &refusal{"AccessDeniedException", "User is not authorized to perform this operation"}
	case !exists:
		return page{}, &refusal{"ResourceNotFoundException", "The specified log group does not exist."}
	case s.archived[request.Group]:
		return page{}, &refusal{"ValidationException", "This operation is only supported on the Standard log class."}
	case request.Streams != nil && (request.StreamPrefix != "" || len(request.Streams) == 0 || len(request.Streams) > 100):
		return page{}, &refusal{"InvalidParameterException", "Give 1 to 100 stream names, or a prefix"}
	case len(request.Pattern) > 1024 || !knownPatterns.MatchString(request.Pattern):
		return page{}, &refusal{"InvalidParameterException", "Invalid filter pattern"}
	case request.Start < 0 || request.End != 0 && request.End < request.Start:
		return page{}, &refusal{"InvalidParameterException", "End time cannot be less than start time"}
	}

	current := search{query: request.query}
	if request.Token != "" {
		i, err := strconv.Atoi(request.Token)
		if err != nil || i < 0 || i >= len(s.searches) || !reflect.DeepEqual(s.searches[i].query, request.query) {
			return page{}, &refusal{"InvalidParameterException", "The specified nextToken is invalid."}
		}
		current = s.searches[i]
	}
	return s.nextPage(current), nil
}

func (s *Server) overQuota() bool {
	if s.throttle > 0 {
		s.throttle--
		return true
	}
	s.recent = slices.DeleteFunc(s.recent, func(call time.Time) bool { return time.Since(call) >= time.Second })
	if s.options.CallsPerSecond > 0 && len(s.recent) >= s.options.CallsPerSecond {
		return true
	}
	s.recent = append(s.recent, time.Now())
	return false
}

// nextPage gives an empty page first, and again after every two that have events.
func (s *Server) nextPage(current search) page {
	const maxPageBytes = 1 << 20
	answer := page{Events: []logEvent{}}
	limit := min(s.options.PageSize, cmp.Or(current.query.Limit, s.options.PageSize))
	if current.pages%3 == 0 {
		limit = 0
	}
	size := 0
	for _, event := range s.groups[current.query.Group] {
		if inOrder(event, current.after) <= 0 || !current.query.matches(event) {
			continue
		}
		if len(answer.Events) == limit || size > 0 && size+len(event.Message) > maxPageBytes {
			current.pages++
			answer.NextToken, s.searches = strconv.Itoa(len(s.searches)), append(s.searches, current)
			break
		}
		answer.Events, size, current.after = append(answer.Events, event), size+len(event.Message), event
	}
	s.stats.Events += len(answer.Events)
	s.stats.Bytes += size
	if len(answer.Events) == 0 && answer.NextToken != "" {
		s.stats.EmptyPages++
	}
	return answer
}

func (q query) matches(event logEvent) bool {
	if event.Timestamp < q.Start || q.End != 0 && event.Timestamp > q.End || !strings.HasPrefix(event.Stream, q.StreamPrefix) {
		return false
	}
	if q.Streams != nil && !slices.Contains(q.Streams, event.Stream) {
		return false
	}
	// An event must hold one of the terms that begin with "?". Where there are none, it must hold each term but those that begin with "-".
	terms := strings.Fields(q.Pattern)
	holds := func(term string) bool { return strings.Contains(event.Message, strings.Trim(term, `?-"`)) }
	if strings.HasPrefix(q.Pattern, "?") {
		return slices.ContainsFunc(terms, holds)
	}
	return !slices.ContainsFunc(terms, func(term string) bool { return holds(term) == (term[0] == '-') })
}
