package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules/alert"
)

const loadRate = 20_000 // events a second

// stopwatch times each incident from the start of its POST to its alert on NATS.
type stopwatch struct {
	mu      sync.Mutex
	started map[string]time.Time // by user
	took    []time.Duration
	n       int
}

// incident appends to a batch an event that alerts by itself, and starts its clock.
func (w *stopwatch) incident(body []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.n++
	user := fmt.Sprint("probe-", w.n)
	body = withAlertingEvent(body, user)
	w.started[user] = time.Now()
	return body
}

// withAlertingEvent copies a batch, and adds a user's deletion of all Secrets in a namespace.
func withAlertingEvent(body []byte, user string) []byte {
	comma := ","
	if body[len(body)-3] == '[' {
		comma = ""
	}
	return fmt.Appendf(slices.Clip(body[:len(body)-2]), `%s{"level":"Metadata","auditID":%[2]q,"stage":"ResponseComplete","verb":"deletecollection",`+
		`"requestURI":"/api/v1/namespaces/db/secrets","user":{"username":%[2]q},"objectRef":{"resource":"secrets","namespace":"db"},`+
		`"responseStatus":{"code":200},"stageTimestamp":%[3]q}]}`, comma, user, time.Now().UTC().Format(stampLayout))
}

// watchAlerts starts a stopwatch on a daemon's alerts. The caller closes the connection.
func watchAlerts(s *server) (*stopwatch, *nats.Conn, error) {
	watch := &stopwatch{started: map[string]time.Time{}}
	conn, err := nats.Connect(s.nats)
	if err != nil {
		return nil, nil, err
	}
	_, err = conn.Subscribe("kubewitness.alerts.*.*.bulk-delete", watch.arrived)
	if err := errors.Join(err, conn.Flush()); err != nil {
		conn.Close()
		return nil, nil, err
	}
	return watch, conn, nil
}

func (w *stopwatch) arrived(m *nats.Msg) {
	var a alert.Alert
	if json.Unmarshal(m.Data, &a) != nil {
		return // result reports it as missing
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if began, ok := w.started[a.Key]; ok {
		w.took = append(w.took, time.Since(began))
		delete(w.started, a.Key)
	}
}

func (w *stopwatch) result(measure string) error {
	time.Sleep(2 * time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.started) > 0 {
		return fmt.Errorf("%d alerts never came", len(w.started))
	}
	ms := func(q float64) float64 { return quantile(w.took, q).Seconds() * 1000 }
	report(measure, "median %.1f ms, p99 %.1f ms, worst %.1f ms, of %d", ms(0.5), ms(0.99), ms(1), len(w.took))
	w.took = nil
	return nil
}

// latency measures over TLS, idle and then under load, and watches memory meanwhile.
func (b *bench) latency() (err error) {
	s, err := b.serve("latency")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	time.Sleep(5 * time.Second)
	idle, idleErr := s.memory()
	program, programErr := testenv.Memory(s.cmd.Process.Pid, "RssFile")
	if err := errors.Join(idleErr, programErr); err != nil {
		return err
	}
	report("Memory, idle", "%.0f MiB, of which %.0f are pages of the program's file", idle, program)

	watch, conn, err := watchAlerts(s)
	if err != nil {
		return err
	}
	defer conn.Close()
	for range 100 {
		if err := s.post(watch.incident([]byte(listStart + "]}"))); err != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	if err := watch.result("POST to NATS alert, idle"); err != nil {
		return err
	}
	return b.load(s, watch)
}

func (b *bench) load(s *server, watch *stopwatch) error {
	// Like the apiserver, it sends on time whether or not earlier batches have been answered.
	var senders errgroup.Group
	var memory []float64
	before, err := s.cpu()
	began := time.Now()
	for n, events := 0, 0; time.Since(began) < *soak && err == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(events) * time.Second / loadRate)))
		next := b.mix.take()
		body := next.body
		if events += next.events; n%max(int(*soak/time.Minute)|1, 7) == 0 { // some hundreds to a few thousand in all
			body = watch.incident(body)
		}
		senders.Go(func() error { return s.post(body) })
		if n%50 == 0 {
			var now float64
			now, err = s.memory()
			memory = append(memory, now)
		}
	}
	after, cpuErr := s.cpu()
	if err := errors.Join(err, cpuErr, senders.Wait(), s.saveProfile("heap", "heap")); err != nil {
		return err
	}
	report("CPU at 20,000 events/s", "%.2f cores", (after-before).Seconds()/time.Since(began).Seconds())
	var peaks []string
	for quarter := range slices.Chunk(memory, (len(memory)+3)/4) {
		peaks = append(peaks, fmt.Sprintf("%.0f", slices.Max(quarter)))
	}
	report("Memory at 20,000 events/s", "peak in each quarter of %s: %v MiB", *soak, peaks)
	return watch.result("POST to NATS alert at 20,000 events/s")
}
