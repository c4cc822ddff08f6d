package daemon_test

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Each promise in docs/guarantees.md names its tests in a comment. This keeps those names true.
func TestGuaranteesNameTestsThatExist(t *testing.T) {
	testName, exists := regexp.MustCompile(`\bTest[A-Z]\w+`), map[string]bool{}
	must.Do(filepath.WalkDir(testenv.Root(), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			for line := range strings.Lines(string(must.Get(os.ReadFile(path)))) {
				if strings.HasPrefix(line, "func Test") {
					exists[testName.FindString(line)] = true
				}
			}
		}
		return err
	}))
	named := testName.FindAllString(string(must.Get(os.ReadFile("../docs/guarantees.md"))), -1)
	for _, name := range named {
		if !exists[name] {
			t.Errorf("there is no %s", name)
		}
	}
	if len(named) == 0 {
		t.Error("the page names no tests")
	}
}

func TestHeadersAreLimitedInSizeAndTime(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), insecure))
	if err := send(plainClient, http.MethodPost, d.webhook, nil, "Padding", strings.Repeat("x", 40<<10)).is(http.StatusRequestHeaderFieldsTooLarge, ""); err != nil {
		t.Error(err)
	}
	conn := must.Get(net.Dial("tcp", must.Get(url.Parse(d.webhook)).Host))
	defer conn.Close()
	must.Do(conn.SetDeadline(time.Now().Add(90 * time.Second)))
	fmt.Fprint(conn, "POST /audit HTTP/1.1\r\n")
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("a request whose headers never end was not cut off: %v", err)
	}
}

func TestJournalThatDoesNotAnswerGivesA503(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	server := startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	d := start(t, configure(t.TempDir(), insecure+"nats: {url: 'nats://"+address+"'}"))
	body := batch(podDeletes("eve", 0, 10)...)
	server.signal(syscall.SIGSTOP)
	if err := d.try("", body).is(http.StatusServiceUnavailable, "the journal cannot take the batch"); err != nil {
		t.Error(err)
	}
	server.signal(syscall.SIGCONT)
	// The first try may have been stored after all, and the second must not count again.
	testenv.Eventually(t, func() error { return d.try("", body).is(http.StatusOK, "") })
	d.awaitAlert("bulk-delete", `"count":10`)
	d.awaitHistory("", 10)
}
