package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestMistakesAndCompletionAgainstADaemon(t *testing.T) {
	t.Setenv("KUBEWITNESS_SERVER", keepDemoOpen(t))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer proxy.Close()
	stopped := httptest.NewServer(nil)
	stopped.Close()
	log := "--file=" + filepath.Join(testenv.Root(), "cli", "internal", "demo", "incidents", "2-argo-application-deleted.jsonl.gz")
	cluster, _, _ := strings.Cut(output(t, "__complete", "who", "--cluster", ""), "\n")
	for command, want := range map[string]struct {
		code int
		text string
	}{
		"who deploymnet/web":                              {exitNotFound, "did you mean deployments?"},
		"activity applicationn/shop " + log:               {exitNotFound, "did you mean applications?"},
		"who --cluster x" + cluster:                       {exitNotFound, "did you mean " + cluster + "?"},
		"actions --cluster x" + cluster:                   {exitNotFound, "did you mean " + cluster + "?"},
		"incidents --rule bulk-delte":                     {exitNotFound, "did you mean bulk-delete?"},
		"incidents --rule mass-pod " + log:                {exitNotFound, "did you mean mass-pod-removal?"},
		"alerts -o json --rule Bulk_Delete":               {exitNotFound, "did you mean bulk-delete?"},
		"silence add rule=bulk-delte --reason x":          {exitNotFound, "did you mean bulk-delete?"},
		"silence add cluster=x" + cluster + " --reason x": {exitNotFound, "did you mean " + cluster + "?"},
		"incidents ffffffffff":                            {exitNotFound, "no incident has"},
		"incidents ffffffffff " + log:                     {exitNotFound, "no incident has"},
		"incidents ffffffffff --server " + stopped.URL:    {exitUnreachable, "no answer from the daemon"},
		"incidents ffffffffff --server " + proxy.URL:      {exitUnreachable, "HTTP 502"},
		"incidents --since soon":                          {exitFailed, "not a duration"},
	} {
		root := rootCommand()
		root.SetOut(io.Discard)
		root.SetArgs(strings.Fields(command))
		if err := root.ExecuteContext(t.Context()); err == nil || exitCode(err) != want.code || !strings.Contains(err.Error(), want.text) {
			t.Errorf("%s gives %v, want %+v", command, err, want)
		}
	}

	id, _, _ := strings.Cut(output(t, "incidents", "--rule", "mass-*", "--user", "alice*"), " ")
	for command, want := range map[string]string{
		"--version":                                           `^kubewitness \S+ \(go`,
		"who ingress/web":                                     "No such deletion",
		"who application/other " + log:                        "No such deletion",
		"silence add cluster=preview-* --reason x":            "Added silence",
		"__complete incidents " + id[:6]:                      "^" + id + "\talice@example.com",
		"__complete incidents close " + id[:6]:                "^" + id,
		"__complete who --incident " + id[:6]:                 "^" + id,
		"__complete alerts --rule bulk":                       "^bulk-delete\n",
		"__complete silence add rule=bulk":                    "^rule=bulk-delete\n",
		"__complete incidents --server " + stopped.URL + " 0": "^:",
	} {
		must.OK(t, match(want, output(t, strings.Fields(command)...)))
	}
}
