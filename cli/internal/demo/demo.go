// Package demo plays recorded incidents through a real daemon.
package demo

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// incidents are three recordings from a real control plane.
//
//go:embed incidents
var incidents embed.FS

// patience bounds the wait for one act's incident.
const patience = time.Minute

// Act is one recorded incident.
type Act struct {
	Title string
	// Undo is set if the act should go on to show the way back.
	Undo bool
	file string
	// An incident is revised as evidence comes in. Once it has met lastRule and names responsible, it is worth showing.
	lastRule, responsible string
}

// Acts are the recordings, in the order in which to play them.
var Acts = []Act{
	{"An operator deletes every pod in a namespace with one request", false, "1-operator-deletes-every-pod", "mass-pod-removal", "operator-manager"},
	{"A person deletes one Argo CD Application, and controllers do the rest", true, "2-argo-application-deleted", "mass-pod-removal", "alice@example.com"},
	{"A namespace was deleted 11 minutes ago, and is still there", false, "3-finalizer-holds-a-namespace", "namespace-stuck-terminating", "dev@example.com"},
}

// Demo is a daemon in a temporary directory, and a subscription to its incidents.
type Demo struct {
	daemon       *daemon.Daemon
	dir          string
	conn         *nats.Conn
	subscription *nats.Subscription
}

// Start starts the daemon on free ports of the loopback address.
func Start(ctx context.Context) (*Demo, error) {
	d := &Demo{}
	if err := d.start(ctx); err != nil {
		d.Stop()
		return nil, err
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context) error {
	cfg, err := config.Load("")
	if err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "kubewitness-demo-"); err != nil {
		return err
	}
	const freePort = "127.0.0.1:0"
	cfg.DataDir, cfg.Webhook.Listen, cfg.NATS.Listen = d.dir, freePort, freePort
	// Whatever the environment says, a demo wakes nobody, writes to no real NATS and asks for no token.
	cfg.Sinks, cfg.NATS.URL, cfg.Admin = config.Sinks{}, "", config.Admin{Listen: freePort}
	if d.daemon, err = daemon.Start(ctx, cfg, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	if d.conn, err = nats.Connect(d.daemon.NATSURL()); err != nil {
		return err
	}
	if d.subscription, err = d.conn.SubscribeSync("kubewitness.incidents.>"); err != nil {
		return err
	}
	return d.conn.FlushTimeout(patience)
}

// AdminURL is the address of the daemon's web pages and API.
func (d *Demo) AdminURL() string { return d.daemon.AdminURL() }

// TokenFile holds the token that lets its bearer read objects' bodies.
func (d *Demo) TokenFile() string { return d.daemon.LocalToken() }

// Stop stops the daemon and removes its directory.
func (d *Demo) Stop() {
	if d.conn != nil {
		d.conn.Close()
	}
	if d.daemon != nil {
		d.daemon.Stop()
	}
	_ = os.RemoveAll(d.dir) // What is left is in the system's temporary folder.
}

// Play posts an act to the webhook as an apiserver would, and returns the incident that arrives over NATS.
func (d *Demo) Play(ctx context.Context, act Act) (incident.Incident, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := post(ctx, d.daemon, "incidents/"+act.file+".jsonl.gz"); err != nil {
		return incident.Incident{}, err
	}
	for {
		var in incident.Incident
		message, err := d.subscription.NextMsgWithContext(ctx)
		if err == nil {
			err = json.Unmarshal(message.Data, &in)
		}
		if err != nil {
			return in, fmt.Errorf("waiting for the incident of %s: %w", act.responsible, err)
		}
		if in.MergedInto == "" && in.Responsible != nil && in.Responsible.User == act.responsible && slices.Contains(in.Rules, act.lastRule) {
			return in, nil
		}
	}
}

func post(ctx context.Context, d *daemon.Daemon, file string) error {
	body, err := batch(file)
	if err != nil {
		return err
	}
	credentials, err := clientcmd.BuildConfigFromFlags("", d.Kubeconfig())
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(credentials)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.WebhookURL(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // or the daemon would wait for the connection when it stops
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body) // the status alone will do
		return fmt.Errorf("the webhook answered %s: %s", response.Status, reason)
	}
	return nil
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[0-9:.]+Z`)

// batch makes a recording into an EventList that ends now.
func batch(file string) ([]byte, error) {
	packed, err := fs.ReadFile(incidents, file)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	log, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	stats, err := unwrap.Read(bytes.NewReader(log), decode.Options{Emit: func(*audit.Event) {}})
	if err != nil {
		return nil, err
	}
	shift := time.Since(stats.Latest).Truncate(time.Second)
	log = timestamp.ReplaceAllFunc(bytes.TrimSpace(log), func(old []byte) []byte {
		t, err := time.Parse(time.RFC3339, string(old))
		if err != nil {
			return old
		}
		return t.Add(shift).AppendFormat(nil, time.RFC3339Nano)
	})
	items := bytes.ReplaceAll(log, []byte("\n"), []byte(","))
	return fmt.Appendf(nil, `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[%s]}`, items), nil
}
