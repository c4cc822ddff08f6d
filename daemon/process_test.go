package daemon_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

var (
	long = flag.Bool("long", false, "run the fault tests in their long form")
	seed = flag.Uint64("seed", 1, "seed of the fault tests' load and timing")
)

func quickOrLong[T any](quick, full T) T {
	if *long {
		return full
	}
	return quick
}

const natsConfigVariable = "KUBEWITNESS_TEST_NATS_CONFIG"

// TestMain lets the test binary stand in for nats-server, so that these tests need only Go.
func TestMain(m *testing.M) {
	if file := os.Getenv(natsConfigVariable); file != "" {
		s := must.Get(server.NewServer(must.Get(server.ProcessConfigFile(file))))
		s.ConfigureLogger()
		s.Start()
		s.WaitForShutdown()
		return
	}
	// The tests spend most of their time waiting for deadlines, leases and timeouts.
	testenv.RunAtOnce(max(8, runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0))
	os.Exit(m.Run())
}

var givenPorts sync.Map

// freeAddress gives a port that a process can come back to after a crash. It lies below the
// ports that the system hands to clients, one of which might otherwise take it meanwhile.
func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(18000))
		if _, given := givenPorts.LoadOrStore(address, true); given {
			continue
		}
		if l, err := net.Listen("tcp", address); err == nil {
			l.Close()
			return address
		}
	}
}

// process can be killed and started again.
type process struct {
	argv, env []string
	log       *testenv.Log
	cmd       *exec.Cmd
}

func spawn(t testing.TB, env []string, argv ...string) *process {
	p := &process{argv: argv, env: env, log: newLog(t)}
	t.Cleanup(p.kill)
	p.start()
	return p
}

func (p *process) start() {
	p.cmd = exec.Command(p.argv[0], p.argv[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), p.env...), p.log, p.log
	must.Do(p.cmd.Start())
}

func (p *process) signal(s syscall.Signal) { must.Do(p.cmd.Process.Signal(s)) }

func (p *process) kill() {
	if p.cmd.ProcessState == nil {
		p.signal(syscall.SIGKILL)
		_ = p.cmd.Wait() // it reports the signal
	}
}

func (p *process) terminate() error {
	p.signal(syscall.SIGTERM)
	return p.cmd.Wait()
}

func (p *process) memory(t testing.TB, field string) float64 {
	mib, err := testenv.Memory(p.cmd.Process.Pid, field)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		t.Skipf("a process's memory cannot be read here: %v", err)
	}
	return must.Get(mib, err)
}

func startNATS(t testing.TB, config, address string) *process {
	p := spawn(t, []string{natsConfigVariable + "=" + writeFile(t.TempDir(), "nats.conf", config)}, os.Args[0])
	testenv.Eventually(t, func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return p
}

// served is kubewitness serve, as a process.
type served struct {
	endpoint
	*process
	config, data, nats string
}

// serve starts a daemon with an embedded NATS, unless natsURL names another.
func serve(t testing.TB, dir, yaml, natsURL string, env ...string) *served {
	webhook, admin := freeAddress(), freeAddress()
	s := &served{config: writeFile(t.TempDir(), "config.yaml", yaml), data: filepath.Join(dir, "data"), nats: natsURL}
	natsFlag := "--nats-url=" + natsURL
	if natsURL == "" {
		address := freeAddress()
		s.nats, natsFlag = "nats://"+address, "--nats-listen="+address
	}
	s.process = spawn(t, env, testenv.Binary(t), "serve", "--insecure", "--config", s.config, "--data-dir", s.data,
		"--listen", webhook, "--admin-listen", admin, natsFlag)
	s.endpoint = endpoint{t, "http://" + webhook + "/audit", "http://" + admin, s.process.log}
	s.awaitReady()
	return s
}

func (s *served) awaitReady() {
	s.t.Helper()
	testenv.Eventually(s.t, func() error { return s.get("/readyz").is(200, "") })
}
