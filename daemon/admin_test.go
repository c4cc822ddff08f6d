package daemon_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/admin"
	"github.com/kubewitness/kubewitness/internal/testenv"
)

func TestAPI(t *testing.T) {
	d := start(t, configure(t.TempDir(), insecure+"rules: {grace: 1s}"))
	if err := d.get("/api/v1/alerts").is(200, `"alerts":[]`); err != nil {
		t.Error(err)
	}
	d.post(cascade("dev", 12)...)
	a := d.awaitAlert("mass-pod-removal", `"count":12`, `"cause":{"user":"dev"`)
	testenv.Eventually(t, func() error {
		rows, err := d.deletions("resource=po&name=web-7c9f8d6b5-x0003&namespace=dev&since=1h&cluster=default")
		if len(rows) != 1 || rows[0].Cause == nil || rows[0].Cause.User != "dev" {
			return fmt.Errorf("got %+v, %w", rows, err)
		}
		return nil
	})
	silence := strings.NewReader(`{"matchers":{"namespaces":["dev"]},"duration":"1h","author":"me","reason":"planned"}`)
	if err := send(plainClient, http.MethodPost, d.admin+"/api/v1/silences", silence, "Content-Type", "application/json").is(201, ""); err != nil {
		t.Fatal(err)
	}
	d.awaitAlert("mass-pod-removal", `"reason":"planned"`) // with no new revision
	for path, want := range map[string]reply{
		"/api/v1/alerts/" + a.ID:         {code: 200, body: a.Summary},
		"/api/v1/alerts/" + a.ID[:8]:     {code: 200, body: a.Summary},
		"/api/v1/alerts/nothing":         {code: 404, body: "no alert"},
		"/api/v1/alerts?status=resolved": {code: 200, body: `"alerts":[]`},
		"/api/v1/alerts?status=on":       {code: 400, body: "firing or resolved"},
		"/api/v1/deletions?limit=1":      {code: 200, body: `"truncated":true`},
		"/api/v1/deletions?cluster=eu":   {code: 200, body: `"deletions":[]`},
		"/api/v1/deletions?cluster=*":    {code: 400, body: "a cluster's name"},
		"/api/v1/deletions?since=friday": {code: 400, body: "since"},
		"/api/v1/deletions?limit=-1":     {code: 400, body: "limit"},
		"/api/v1/deletions?namespaces=a": {code: 400, body: "did you mean namespace"},
		"/api/v1/silences":               {code: 200},
		"/debug/pprof/heap":              {code: 200},
		"/debug/pprof/cmdline":           {code: 404},
		"/healthz":                       {code: 200},
		"/readyz":                        {code: 200},
	} {
		if err := d.get(path).is(want.code, want.body); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAdminGuard(t *testing.T) {
	token := config.Secret{File: writeFile(t.TempDir(), "token", "sesame")}
	open := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	const api, json = "GET /api/v1/silences", "Content-Type: application/json"
	for _, c := range []struct {
		loopback bool
		token    config.Secret
		request  string
		header   string
		want     int
	}{
		{loopback: true, request: api, want: 200},
		{loopback: true, request: api, header: "Host: localhost:9780", want: 200},
		{loopback: true, request: api, header: "Host: [::1]:9780", want: 200},
		{loopback: true, request: api, header: "Sec-Fetch-Site: none", want: 200},
		{loopback: true, request: api, header: "Host: rebound.example:9780", want: 403},
		{loopback: true, request: api, header: "Host: 127.0.0.1.example", want: 403},
		{loopback: true, request: "GET /metrics", header: "Host: rebound.example", want: 403},
		{loopback: true, request: "GET /readyz", header: "Host: rebound.example", want: 403},
		{loopback: true, request: "GET /readyz", header: "Host: ", want: 200},
		{loopback: true, token: token, request: api, header: "Host: ", want: 401},
		{loopback: true, request: api, header: "Origin: http://localhost:3000", want: 403},
		{loopback: true, request: api, header: "Sec-Fetch-Site: same-site", want: 403},
		{loopback: true, request: "GET /metrics", header: "Sec-Fetch-Site: cross-site", want: 403},
		{loopback: true, request: "OPTIONS /api/v1/silences/x", header: "Origin: null", want: 403},
		{loopback: true, request: "POST /api/v1/silences", header: "Content-Type: text/plain", want: 415},
		{loopback: true, request: "POST /api/v1/silences", want: 415},
		{loopback: true, request: "POST /api/v1/silences", header: json, want: 200},
		{loopback: true, token: token, request: api, want: 401},
		{request: api, want: 403},
		{request: api, header: "Authorization: Bearer ", want: 403},
		{request: "GET /metrics", header: "Host: 10.0.0.5:9780", want: 200},
		{token: token, request: "GET /readyz", want: 200},
		{token: token, request: "GET /debug/pprof/heap", want: 401},
		{token: token, request: "GET /api/v1/deletions", header: "Authorization: Bearer sesam", want: 401},
		{token: token, request: api, header: "Authorization: Bearer sesame", want: 200},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		r, w := httptest.NewRequest(method, "http://127.0.0.1:9780"+path, nil), httptest.NewRecorder()
		if name, value, _ := strings.Cut(c.header, ": "); name == "Host" {
			r.Host = value
		} else if name != "" {
			r.Header.Set(name, value)
		}
		gate := access.NewGate(func() *config.Admin { return &config.Admin{Token: c.token} }, c.loopback, nil, slog.New(slog.DiscardHandler))
		admin.Handler(admin.Options{Gate: gate, Metrics: open, NamelessMetrics: open, Silences: open,
			Connected: func() bool { return true }, Ready: func() error { return nil }}).ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%+v: got %d", c, w.Code)
		}
	}
}
