package live

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The package e2e runs this against a real apiserver. These are the replies that one does not give on demand.

func kubeconfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheListIsWholeOrAnError(t *testing.T) {
	const first = `{"kind":"NamespaceList","metadata":{"continue":"a b"},"items":[{"metadata":{"name":"shop"}}]}`
	for name, second := range map[string]struct {
		code       int
		body, want string
	}{
		"two pages":      {200, `{"kind":"NamespaceList","items":[{"metadata":{"name":"blog"}}]}`, "[shop blog] <nil>"},
		"expired":        {410, `{"kind":"Status","message":"too old"}`, "[] list namespaces: 410 Gone: too old"},
		"a proxy's page": {502, `<html>`, "[] list namespaces: 502 Bad Gateway"},
		"cut short":      {200, `{"kind":"NamespaceList","items":[`, "[] list namespaces: read the reply: unexpected EOF"},
		"another server": {200, `{}`, "[] list namespaces: the reply is not a NamespaceList"},
		"endless":        {200, `{"kind":"NamespaceList","metadata":{"continue":"a b"},"items":[{}` + strings.Repeat(",{}", 499) + `]}`, "[] list namespaces: more than 10000"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path != "/behind/a/proxy/api/v1/namespaces" || r.FormValue("fieldSelector") != "status.phase=Terminating":
					http.NotFound(w, r)
				case r.FormValue("continue") == "a b":
					w.WriteHeader(second.code)
					fmt.Fprint(w, second.body)
				default:
					fmt.Fprint(w, first)
				}
			}))
			defer server.Close()
			lister, err := New(kubeconfig(t, `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+server.URL+`/behind/a/proxy"}}]}`))
			if err != nil {
				t.Fatal(err)
			}
			namespaces, err := lister.Terminating(t.Context())
			var names []string
			for _, namespace := range namespaces {
				names = append(names, namespace.Metadata.Name)
			}
			if got := fmt.Sprint(names, " ", err); !strings.HasPrefix(got, second.want) {
				t.Errorf("got %s, want %s", got, second.want)
			}
		})
	}
}

func TestBadCredentialsAreNamed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for path, want := range map[string]string{
		"":                                   "outside a pod, name a kubeconfig",
		filepath.Join(t.TempDir(), "absent"): "absent",
		kubeconfig(t, ""):                    "has no current-context",
		kubeconfig(t, "current-context: x"):  "context: x",
	} {
		if _, err := New(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%q): %v, want %s", path, err, want)
		}
	}
}
