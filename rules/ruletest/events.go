package ruletest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kubewitness/kubewitness/rules"
)

const maxRepeat = 100_000

// start is when a test's events begin.
var start = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// Event is the short way to write audit events. In its texts and bodies, $n is the number of the repeat.
type Event struct {
	At     time.Duration `yaml:"at"`
	Repeat int           `yaml:"repeat"`
	Every  time.Duration `yaml:"every"`

	User         string              `yaml:"user"`
	Impersonated string              `yaml:"impersonated"`
	Groups       []string            `yaml:"groups"`
	Extra        map[string][]string `yaml:"extra"`
	UserAgent    string              `yaml:"userAgent"`
	Verb         string              `yaml:"verb"`
	Resource     string              `yaml:"resource"`
	Namespace    string              `yaml:"namespace"`
	Name         string              `yaml:"name"`
	Path         string              `yaml:"path"`
	Query        string              `yaml:"query"`
	Code         int                 `yaml:"code"`
	Message      string              `yaml:"message"`
	Request      yaml.Node           `yaml:"request"`
	Response     yaml.Node           `yaml:"response"`
}

// wireEvent is an event as the apiserver writes it.
type wireEvent struct {
	Kind         string     `json:"kind"`
	APIVersion   string     `json:"apiVersion"`
	Level        string     `json:"level"`
	AuditID      string     `json:"auditID"`
	Stage        string     `json:"stage"`
	RequestURI   string     `json:"requestURI"`
	Verb         string     `json:"verb"`
	User         wireUser   `json:"user"`
	Impersonated wireUser   `json:"impersonatedUser,omitzero"`
	SourceIPs    []string   `json:"sourceIPs"`
	UserAgent    string     `json:"userAgent"`
	ObjectRef    wireObject `json:"objectRef,omitzero"`
	Status       struct {
		Code    int    `json:"code"`
		Message string `json:"message,omitempty"`
	} `json:"responseStatus"`
	Request  json.RawMessage `json:"requestObject,omitempty"`
	Response json.RawMessage `json:"responseObject,omitempty"`
	Received time.Time       `json:"requestReceivedTimestamp"`
	Time     time.Time       `json:"stageTimestamp"`
}

type wireUser struct {
	Username string              `json:"username"`
	Groups   []string            `json:"groups,omitempty"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

type wireObject struct {
	Resource    string `json:"resource"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	Group       string `json:"apiGroup,omitempty"`
	Subresource string `json:"subresource,omitempty"`
}

// Lines writes events as an audit log that begins at a time.
func Lines(begin time.Time, events ...Event) ([]byte, error) {
	var log bytes.Buffer
	for i, e := range events {
		w, err := e.wire()
		if err != nil {
			return nil, fmt.Errorf("events[%d]: %w", i, err)
		}
		for n := range max(e.Repeat, 1) {
			w.Time = begin.Add(e.At + time.Duration(n)*cmp.Or(e.Every, 100*time.Millisecond))
			w.Received, w.AuditID = w.Time, fmt.Sprintf("test-%d-%d", i, n)
			line, err := json.Marshal(w)
			if err != nil {
				return nil, err
			}
			log.Write(bytes.ReplaceAll(line, []byte("$n"), []byte(strconv.Itoa(n))))
			log.WriteByte('\n')
		}
	}
	return log.Bytes(), nil
}

func (e *Event) wire() (w wireEvent, err error) {
	w = wireEvent{
		Kind: "Event", APIVersion: "audit.k8s.io/v1", Level: "Metadata", Stage: "ResponseComplete", Verb: e.Verb,
		User: wireUser{cmp.Or(e.User, "user@example.com"), e.Groups, e.Extra}, Impersonated: wireUser{Username: e.Impersonated},
		SourceIPs: []string{"192.0.2.1"}, UserAgent: cmp.Or(e.UserAgent, "agent of "+cmp.Or(e.User, "user@example.com")), RequestURI: e.Path,
	}
	w.Status.Code, w.Status.Message = cmp.Or(e.Code, 200), e.Message
	if e.Resource != "" {
		ref := &w.ObjectRef
		if ref.Group, ref.Resource, ref.Subresource, err = rules.ParseResource(e.Resource); err != nil {
			return w, err
		}
		ref.Namespace, ref.Name = e.Namespace, e.Name
		w.RequestURI = cmp.Or(e.Path, ref.path())
	}
	if e.Query != "" {
		w.RequestURI += "?" + e.Query
	}
	if w.Request, err = body(&e.Request); err != nil {
		return w, fmt.Errorf("request: %w", err)
	}
	if w.Response, err = body(&e.Response); err != nil {
		return w, fmt.Errorf("response: %w", err)
	}
	if w.Response != nil {
		w.Level = "RequestResponse"
	} else if w.Request != nil {
		w.Level = "Request"
	}
	return w, nil
}

func (o *wireObject) path() string {
	parts := []string{"/api/v1"}
	if o.Group != "" {
		parts[0] = "/apis/" + o.Group + "/v1"
	}
	if o.Namespace != "" && o.Resource != "namespaces" {
		parts = append(parts, "namespaces", o.Namespace)
	}
	return strings.TrimRight(strings.Join(append(parts, o.Resource, o.Name, o.Subresource), "/"), "/")
}

func body(node *yaml.Node) (json.RawMessage, error) {
	if node.IsZero() {
		return nil, nil
	}
	var value any // any Kubernetes object
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
