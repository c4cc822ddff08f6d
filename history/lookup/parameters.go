package lookup

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// MaxLimit is the highest limit that the admin API accepts.
const MaxLimit = 100_000

// Parameters binds the names in a URL's query to the fields of a Go query. The API's server and its
// client use the same binding, so they cannot disagree.
type Parameters map[string]parameter

// parameter reads and writes one field as text. Empty text is the field's zero value.
type parameter struct {
	get func() string
	set func(string) error
}

// IncidentParameters are those of GET /api/v1/incidents.
func IncidentParameters(q *IncidentQuery) Parameters {
	return Parameters{
		"since": moment(&q.Since, text.ParseSince), "until": moment(&q.Until, text.ParseUntil), "limit": number(&q.Limit, MaxLimit),
		"cluster": word(&q.Cluster), "user": word(&q.User), "namespace": word(&q.Namespace), "rule": word(&q.Rule), "text": word(&q.Text),
		"state":    oneOf(&q.State, incident.Ongoing, incident.Stopped, incident.Recovered, incident.Closed),
		"severity": oneOf(&q.Severity, alert.Info, alert.Warning, alert.Critical),
	}
}

// ActivityParameters are those of GET /api/v1/activity.
func ActivityParameters(q *history.Query) Parameters {
	return Parameters{
		"since": moment(&q.Since, text.ParseSince), "until": moment(&q.Until, text.ParseUntil), "limit": number(&q.Limit, MaxLimit),
		"cluster": word(&q.Cluster), "user": word(&q.User), "namespace": word(&q.Namespace),
		"resource": word(&q.Resource), "name": word(&q.Name),
	}
}

// DeletionParameters are those of GET /api/v1/deletions.
func DeletionParameters(q *history.Query) Parameters {
	p := ActivityParameters(q)
	p["incident"], p["hideEvents"] = word(&q.Incident), flag(&q.HideEvents)
	return p
}

// ChartParameters are those of GET /api/v1/deletions/chart.
func ChartParameters(q *history.Query, bars *int) Parameters {
	p := DeletionParameters(q)
	delete(p, "limit")
	p["bars"] = number(bars, history.MaxBars)
	return p
}

// AlertParameters are those of GET /api/v1/alerts.
func AlertParameters(q *AlertQuery) Parameters {
	return Parameters{
		"since": moment(&q.Since, text.ParseSince), "until": moment(&q.Until, text.ParseUntil), "limit": number(&q.Limit, MaxLimit),
		"cluster": word(&q.Cluster), "user": word(&q.User), "rule": word(&q.Rule), "id": word(&q.ID), "incident": word(&q.Incident),
		"status": oneOf(&q.Status, alert.Firing, alert.Resolved),
	}
}

// ActionParameters are those of GET /api/v1/actions.
func ActionParameters(q *actions.Query) Parameters {
	return Parameters{
		"since": moment(&q.Since, text.ParseSince), "until": moment(&q.Until, text.ParseUntil), "limit": number(&q.Limit, MaxLimit),
		"cluster": word(&q.Cluster), "incident": word(&q.Incident),
	}
}

// WithTime adds a parameter that gives a time, as since does.
func (p Parameters) WithTime(name string, field *time.Time) Parameters {
	p[name] = moment(field, text.ParseSince)
	return p
}

// Encode writes the fields that are set as a URL's query.
func (p Parameters) Encode() string {
	values := url.Values{}
	for name, field := range p {
		if value := field.get(); value != "" {
			values.Set(name, value)
		}
	}
	return values.Encode()
}

// Parse sets the fields from a URL's query. It refuses a parameter that it does not know, because
// to ignore one would answer another question.
func (p Parameters) Parse(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return BadQuery("%v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, known := p[name]
		if !known {
			return BadQuery("unknown parameter %q; %s", name, text.Choices(name, slices.Sorted(maps.Keys(p))))
		}
		if values.Get(name) == "" {
			continue
		}
		if err := field.set(values.Get(name)); err != nil {
			return BadQuery("%s: %v", name, err)
		}
	}
	return nil
}

func word(field *string) parameter {
	return parameter{
		get: func() string { return *field },
		set: func(value string) error { *field = value; return nil },
	}
}

func oneOf[T ~string](field *T, choices ...T) parameter {
	return parameter{
		get: func() string { return string(*field) },
		set: func(value string) error {
			*field = T(value)
			if slices.Contains(choices, *field) {
				return nil
			}
			wanted := string(choices[0])
			for _, choice := range choices[1 : len(choices)-1] {
				wanted += ", " + string(choice)
			}
			return fmt.Errorf("want %s or %s", wanted, choices[len(choices)-1])
		},
	}
}

func moment(field *time.Time, parse func(string) (time.Time, error)) parameter {
	return parameter{
		get: func() string {
			if field.IsZero() {
				return ""
			}
			return field.UTC().Format(time.RFC3339Nano)
		},
		set: func(value string) (err error) {
			if *field, err = parse(value); err != nil {
				return errors.New("want a duration such as 24h, a date, or an RFC 3339 time")
			}
			return nil
		},
	}
}

func number(field *int, highest int) parameter {
	return parameter{
		get: func() string {
			if *field == 0 {
				return ""
			}
			return strconv.Itoa(*field)
		},
		set: func(value string) (err error) {
			if *field, err = strconv.Atoi(value); err != nil || *field < 0 || *field > highest {
				return fmt.Errorf("want a number up to %d", highest)
			}
			return nil
		},
	}
}

func flag(field *bool) parameter {
	return parameter{
		get: func() string {
			if *field {
				return "true"
			}
			return ""
		},
		set: func(value string) (err error) {
			if *field, err = strconv.ParseBool(value); err != nil {
				return errors.New("want true or false")
			}
			return nil
		},
	}
}
