package fill

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func minute(n int) time.Time { return time.Date(2026, 1, 31, 12, n, 0, 0, time.UTC) }

// logOf has an event each minute. Each has a decoy in its body.
func logOf(from, to int) (log []byte) {
	for n := from; n <= to; n++ {
		log = fmt.Appendf(log, `{"requestObject":{"stageTimestamp":"2020-01-01T00:00:00Z"},"stageTimestamp": %q}`+"\r\n", minute(n).Format(time.RFC3339))
	}
	return log
}

func zipped(plain []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must.Get(w.Write(plain))
	must.Do(w.Close())
	return out.Bytes()
}

func TestOnlyTheTimeThatTheFilesSpanIsSaidToBeCovered(t *testing.T) {
	for name, test := range map[string]struct {
		files             [][]byte
		events, uncovered int
		covers, err       string
	}{
		"one file":           {files: [][]byte{logOf(0, 50)}, events: 13, covers: "12:20-12:30"},
		"a rotated one too":  {files: [][]byte{logOf(25, 50), zipped(logOf(0, 25))}, events: 14, covers: "12:20-12:25 12:25-12:30"},
		"the middle lacking": {files: [][]byte{logOf(0, 22), logOf(27, 50)}, events: 9, uncovered: 1, covers: "12:20-12:22 12:27-12:30"},
		"another time":       {files: [][]byte{logOf(40, 50), nil}, uncovered: 1},
		"one that is no log": {files: [][]byte{logOf(0, 50), []byte("kind: Policy\n")}, events: 13, err: "1.log: it is no apiserver's audit log"},
		"damaged gzip":       {files: [][]byte{zipped(logOf(0, 50))[:40]}, err: "0.log: unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			var events int
			var covers []string
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				events += bytes.Count(must.Get(io.ReadAll(r.Body)), []byte("\n"))
				if from, to, found := strings.Cut(r.URL.Query().Get(api.CoversParameter), "/"); found {
					covers = append(covers, from[11:16]+"-"+to[11:16])
				}
			}))
			defer server.Close()
			dir := t.TempDir()
			write := func(name string, data []byte) string {
				must.Do(os.WriteFile(filepath.Join(dir, name), data, 0o600))
				return filepath.Join(dir, name)
			}
			kubeconfig := write("kubeconfig", fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", server.URL+"/audit/prod"))
			var logs []string
			for i, data := range test.files {
				logs = append(logs, write(fmt.Sprint(i, ".log"), data))
			}
			result, err := Fill(t.Context(), must.Get(NewWebhook(kubeconfig)), Period{minute(20), minute(30)}, logs)
			if (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) {
				t.Errorf("got the error %v", err)
			}
			if got := strings.Join(covers, " "); events != test.events || got != test.covers || len(result.Uncovered) != test.uncovered {
				t.Errorf("sent %d events, and said that %q is covered; %v is not", events, got, result.Uncovered)
			}
		})
	}
}
