package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

// server is a running kubewitness serve.
type server struct {
	cmd                  *exec.Cmd
	webhook, admin, nats string
	client               *http.Client
	log                  testenv.Log
}

// serve starts the daemon on a data directory under the bench's, and returns once it is ready.
func (b *bench) serve(name string, args ...string) (*server, error) {
	return b.serveWith(nil, name, args...)
}

// serveWith is serve with environment variables. The daemon gets only these and those of -env, and so no Slack.
func (b *bench) serveWith(env []string, name string, args ...string) (*server, error) {
	dir := filepath.Join(b.dir, name)
	const anyPort = "127.0.0.1:0"
	s := &server{cmd: exec.Command(b.binary, append([]string{
		"serve", "--data-dir", dir, "--listen", anyPort, "--admin-listen", anyPort, "--nats-listen", anyPort,
	}, args...)...)}
	s.cmd.Env, s.cmd.Stderr = append(strings.Fields(*extraEnv), env...), &s.log
	out, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	addresses := map[string]*string{"webhook": &s.webhook, "admin": &s.admin, "NATS": &s.nats}
	for lines := bufio.NewScanner(out); s.nats == "" && lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) > 1 && addresses[words[0]] != nil {
			*addresses[words[0]] = words[1]
		}
	}
	credentials, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "webhook.kubeconfig"))
	if err == nil {
		credentials.Timeout = time.Minute
		s.client, err = rest.HTTPClientFor(credentials)
	}
	if err == nil {
		_, err = s.get("/readyz")
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *server) stop() error {
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
}

func (s *server) post(body []byte) error { return post(s.client, s.webhook, body) }

// post sends a batch, again if the daemon asks for that, as the apiserver would.
func post(client *http.Client, url string, body []byte) error {
	for range 60 {
		response, err := client.Post(url, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		reason, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode == http.StatusOK && len(reason) == 0 {
			return err
		} else if response.Header.Get("Retry-After") == "" {
			return fmt.Errorf("%s: %s", response.Status, reason)
		}
		time.Sleep(time.Second)
	}
	return errors.New("refused for a minute")
}

func (s *server) get(path string) ([]byte, error) {
	response, err := s.client.Get(s.admin + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// saveProfile fetches one of the daemon's profiles, if -profile asks for them.
func (s *server) saveProfile(name, kind string) error {
	if *profile == "" {
		return nil
	}
	data, err := s.get("/debug/pprof/" + kind)
	return errors.Join(err, os.MkdirAll(*profile, 0o700), os.WriteFile(filepath.Join(*profile, name+".prof"), data, 0o600))
}

// cpu is the time that the daemon has used, user and system.
func (s *server) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, err1 := strconv.Atoi(fields[11])
	system, err2 := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond, errors.Join(err1, err2)
}

// settle waits until the daemon has worked off its journal, which shows as its using no more CPU.
func (s *server) settle() (time.Duration, error) {
	for before := time.Duration(-1); ; time.Sleep(300 * time.Millisecond) {
		now, err := s.cpu()
		if err != nil || now-before <= 10*time.Millisecond {
			return now, err
		}
		before = now
	}
}

// awaitEmptyJournal waits until no cluster has entries left to correlate. Unlike settle, it suits a
// daemon that has so many clusters that it never rests.
func (s *server) awaitEmptyJournal() error {
	waiting := regexp.MustCompile(`(?m)^kubewitness_journal_lag_messages\S* [1-9]`)
	for {
		time.Sleep(2 * time.Second) // The gauge is set once a second.
		metrics, err := s.get("/metrics")
		if err != nil || !waiting.Match(metrics) {
			return err
		}
	}
}

// memory is the daemon's resident set in MiB.
func (s *server) memory() (float64, error) { return testenv.Memory(s.cmd.Process.Pid, "VmRSS") }
