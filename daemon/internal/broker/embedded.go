package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker/repair"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
)

const (
	ownUser    = "kubewitness"
	readerUser = "reader"
	// diskReserve is left for the alerts and checkpoints of what has been acknowledged already.
	diskReserve = 32 << 20
	// maxUnreadyChecks is how many checks in a row, a second apart, must find the listener unready before a restart.
	maxUnreadyChecks = 30
)

// embedded is a NATS server in this process. A failed disk write stops a JetStream store for
// good, so the server is replaced once there is room again.
type embedded struct {
	options  *server.Options
	password string
	url      string
	log      *slog.Logger
	damage   *damage.Reporter

	server  atomic.Pointer[server.Server]
	trouble atomic.Pointer[error]
	stop    chan struct{}
	stopped chan struct{}
	// reloadAt has, for each stream that has been seen unloaded, when it may cause a restart.
	reloadAt map[string]time.Time
	// unreadyChecks counts the checks in a row that have found the listener unready.
	unreadyChecks int
}

func embed(cfg *config.Server, log *slog.Logger, reporter *damage.Reporter) (*embedded, error) {
	readerPassword, err := cfg.NATS.ReaderPassword.Read()
	if err != nil {
		return nil, fmt.Errorf("nats.readerPassword: %w", err)
	}
	e := &embedded{password: rand.Text(), log: log, damage: reporter, reloadAt: map[string]time.Time{}, stop: make(chan struct{}), stopped: make(chan struct{})}
	e.options = &server.Options{
		ServerName: "kubewitness", NoSigs: true, DontListen: cfg.NATS.Listen == "off", MaxConn: 256,
		JetStream: true, StoreDir: cfg.DataDir, SyncAlways: true, DisableJetStreamBanner: true,
		// The streams have their own limits. NATS's default, a share of the free space, would
		// refuse to load them on a disk that has filled since.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 64 << 20,
		Users: []*server.User{
			{Username: ownUser, Password: e.password},
			{Username: readerUser, Password: readerPassword, Permissions: &server.Permissions{
				Publish:   &server.SubjectPermission{Deny: []string{">"}},
				Subscribe: &server.SubjectPermission{Allow: []string{"kubewitness.alerts.>", "kubewitness.incidents.>", "kubewitness.undo.>"}},
			}},
		},
	}
	if readerPassword == "" {
		e.options.NoAuthUser = readerUser
	}
	if !e.options.DontListen {
		if err := e.choosePort(cfg.NATS.Listen); err != nil {
			return nil, fmt.Errorf("embedded NATS: %w; choose another address with --nats-listen, or use the NATS that is there with --nats-url", err)
		}
	}
	if err := e.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), e.room())
	}
	e.check()
	go e.watch()
	return e, nil
}

// choosePort tries the address, for a plain error and for a port that outlasts a replacement.
func (e *embedded) choosePort(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	e.options.Host, _, _ = net.SplitHostPort(address)
	e.options.Port = listener.Addr().(*net.TCPAddr).Port
	e.url = "nats://" + net.JoinHostPort(listener.Addr().(*net.TCPAddr).IP.String(), strconv.Itoa(e.options.Port))
	return listener.Close()
}

func (e *embedded) start() error {
	if err := repair.Store(e.options.StoreDir, e.damage); err != nil {
		return fmt.Errorf("checking the stored data: %w", err)
	}
	s, err := server.NewServer(e.options.Clone())
	if err != nil {
		return err
	}
	logger := &serverLog{log: e.log, damage: e.damage}
	s.SetLogger(logger, false, false)
	s.Start()
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(50 * time.Millisecond); {
		if logger.fatal.Load() != nil || time.Now().After(deadline) {
			logger.Fatalf("did not start")
			break
		}
	}
	if fatal := logger.fatal.Load(); fatal != nil {
		s.Shutdown()
		return errors.New(*fatal)
	}
	e.server.Store(s)
	return nil
}

// InProcessConn lets the client reconnect to whichever server is running.
func (e *embedded) InProcessConn() (net.Conn, error) {
	if s := e.server.Load(); s.Running() {
		return s.InProcessConn()
	}
	return nil, errors.New("the embedded server is stopped")
}

func (e *embedded) room() error {
	if free, known := freeSpace(e.options.StoreDir); known && free < diskReserve {
		return fmt.Errorf("the disk of the data directory is full: less than %s is free", config.Size(diskReserve))
	}
	return nil
}

func (e *embedded) health() error {
	s := e.server.Load()
	if !s.Running() || !s.JetStreamEnabled() {
		return errors.New("embedded JetStream has stopped")
	}
	return e.firstFault(s.Healthz(&server.HealthzOptions{Details: true}).Errors, time.Now())
}

// firstFault gives the first of a health check's errors that calls for a restart.
func (e *embedded) firstFault(faults []server.HealthzError, now time.Time) error {
	// NATS gives its check of the listener one millisecond, so a pause in scheduling fails it on a
	// healthy server. It then checks nothing else, so that error always comes alone.
	if len(faults) == 1 && faults[0].Type == server.HealthzErrorConn {
		if e.unreadyChecks++; e.unreadyChecks < maxUnreadyChecks {
			return nil
		}
	}
	e.unreadyChecks = 0
	for _, fault := range faults {
		if !strings.HasSuffix(fault.Error, "could not be recovered") || e.shouldReload(fault.Stream, now) {
			return errors.New(fault.Error)
		}
	}
	return nil
}

// shouldReload reports whether to restart the server for a stream that has a folder but is not
// loaded. A stream looks like that while it is being created, so it is given some time. If a restart
// does not cure it, the next is a long way off, since each one interrupts all the other streams.
func (e *embedded) shouldReload(stream string, now time.Time) bool {
	at, known := e.reloadAt[stream]
	switch {
	case !known:
		e.reloadAt[stream] = now.Add(30 * time.Second)
	case now.After(at):
		e.reloadAt[stream] = now.Add(time.Hour)
		return true
	}
	return false
}

func (e *embedded) watch() {
	defer close(e.stopped)
	for pause := time.Second; ; {
		select {
		case <-e.stop:
			return
		case <-time.After(pause):
		}
		if e.check() {
			pause = min(2*pause, 30*time.Second) // a fault that a restart does not cure
		} else {
			pause = time.Second
		}
	}
}

// check notes what keeps the server from storing, and reports whether it replaced the server.
func (e *embedded) check() (replaced bool) {
	err := e.room()
	if err == nil {
		err = e.health()
		if err != nil {
			e.log.Error("restarting the embedded NATS", "error", err)
			e.trouble.Store(new(err))
			e.shutdown()
			err, replaced = e.start(), true
		}
	}
	if err == nil {
		if e.trouble.Swap(nil) != nil {
			e.log.Info("the data directory can be written again")
		}
	} else if e.trouble.Swap(&err) == nil {
		e.log.Error("refusing events until the data directory can be written", "error", err)
	}
	return replaced
}

func (e *embedded) shutdown() {
	s := e.server.Load()
	s.Shutdown()
	s.WaitForShutdown()
}

func (e *embedded) close() {
	close(e.stop)
	<-e.stopped
	e.shutdown()
	if err := repair.NoteSizes(e.options.StoreDir); err != nil {
		e.log.Warn("cannot note the sizes of the stored files, so the next start cannot tell if one is missing", "error", err)
	}
}

// serverLog passes on the server's warnings and keeps its first fatal error.
type serverLog struct {
	log    *slog.Logger
	damage *damage.Reporter
	fatal  atomic.Pointer[string]
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, v ...any) {
	// The passwords that it warns of are in memory only.
	if format != "Plaintext passwords detected, use nkeys or bcrypt" {
		l.Errorf(format, v...)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	// Files that were damaged while the server ran have had no repair, and only it can tell of them.
	if strings.Contains(message, "corrupt") || strings.Contains(message, "malformed") {
		l.damage.Report("", "embedded NATS has found damage", "message", message)
		return
	}
	l.log.Warn("embedded NATS", "message", message)
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
