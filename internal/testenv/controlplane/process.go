package controlplane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs beside a test, and no longer.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Run starts cmd. If the test fails, the end of the program's output goes to the test's log.
func Run(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.exited
		if output := p.Output(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", filepath.Base(cmd.Path), output[max(0, len(output)-3000):])
		}
	})
	return p
}

// Output is what the program has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

// MustRun ends the test if the program has exited, so that a wait for it does not drag on.
func (p *Process) MustRun(t testing.TB) {
	t.Helper()
	select {
	case <-p.exited:
		t.Fatalf("%s: %s", p.cmd.Path, p.cmd.ProcessState)
	default:
	}
}

// Stop sends SIGTERM and fails the test unless the program exits cleanly.
func (p *Process) Stop(t testing.TB) {
	t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(90 * time.Second):
		t.Fatalf("%s ignored SIGTERM", p.cmd.Path)
	}
	if !p.cmd.ProcessState.Success() {
		t.Fatalf("%s: %s", p.cmd.Path, p.cmd.ProcessState)
	}
}

var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on, and never the same one twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		// The kernel gives higher ports to connections, which could take this one before its server starts.
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 12_000+rand.N(17_000)))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		address := listener.Addr().String()
		listener.Close()
		if _, taken := handedOut.LoadOrStore(address, true); !taken {
			return address
		}
	}
}
