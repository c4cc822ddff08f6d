// Package broker connects to JetStream, embedded or outside. The rest of the daemon cannot tell which.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
)

// Broker is a connection that mends itself, and the embedded server if there is one.
type Broker struct {
	JS jetstream.JetStream
	// URL is where subscribers connect, without credentials. It is empty if nothing listens.
	URL string

	conn     *nats.Conn
	embedded *embedded
}

// Open starts the embedded server in cfg's data directory, unless cfg names an outside one.
func Open(cfg *config.Server, log *slog.Logger, reporter *damage.Reporter) (*Broker, error) {
	options := []nats.Option{
		nats.Name("kubewitness"),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		// With no buffer, a write during an outage fails at once and the sender hears so.
		nats.ReconnectBufSize(-1),
		nats.FlusherTimeout(5 * time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	}
	b := &Broker{}
	var err error
	if cfg.NATS.URL == "" {
		if b.embedded, err = embed(cfg, log, reporter); err != nil {
			return nil, err
		}
		b.URL = b.embedded.url
		b.conn, err = nats.Connect("", append(options, nats.InProcessServer(b.embedded), nats.UserInfo(ownUser, b.embedded.password))...)
	} else {
		b.URL = withoutCredentials(cfg.NATS.URL)
		b.conn, err = dial(cfg.NATS, options)
	}
	if err == nil {
		b.JS, err = jetstream.New(b.conn)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("NATS at %s: %w", b.URL, err)
	}
	return b, nil
}

func dial(cfg config.NATS, options []nats.Option) (*nats.Conn, error) {
	// A dead node must be noticed well before this replica's leases lapse for good.
	options = append(options, nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(2))
	for _, secret := range []config.Secret{cfg.Password, cfg.Token} {
		if _, err := secret.Read(); err != nil {
			return nil, err
		}
	}
	// Secrets are read at each connect, so that they can be rotated. The server refuses an empty one.
	read := func(s config.Secret) string { value, _ := s.Read(); return value }
	if cfg.User != "" {
		options = append(options, nats.UserInfoHandler(func() (string, string) { return cfg.User, read(cfg.Password) }))
	}
	if cfg.Token.IsSet() {
		options = append(options, nats.TokenHandler(func() string { return read(cfg.Token) }))
	}
	if cfg.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredentialsFile))
	}
	if cfg.TLS.CAFile != "" {
		options = append(options, nats.RootCAs(cfg.TLS.CAFile))
	}
	if cfg.TLS.CertFile != "" {
		options = append(options, nats.ClientCert(cfg.TLS.CertFile, cfg.TLS.KeyFile))
	}
	conn, err := nats.Connect(cfg.URL, options...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New("not a valid URL")
	} else if err != nil {
		return nil, err
	}
	var major, minor int
	version := conn.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major <= 2 && minor < 12 {
		conn.Close()
		return nil, fmt.Errorf("the server is version %s; kubewitness needs 2.12 or later", version)
	}
	return conn, nil
}

func withoutCredentials(list string) string {
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		if at := strings.LastIndexByte(address, '@'); at >= 0 {
			scheme, _, found := strings.Cut(address[:at], "://")
			if !found {
				scheme = "nats"
			}
			addresses[i] = scheme + "://" + address[at+1:]
		}
	}
	return strings.Join(addresses, ",")
}

// Embedded reports whether the server is ours, in which case no other replica can exist.
func (b *Broker) Embedded() bool { return b.embedded != nil }

// Writable says why a write would fail, if that is known beforehand. It does no I/O.
func (b *Broker) Writable() error {
	if b.embedded != nil {
		if err := b.embedded.trouble.Load(); err != nil {
			return *err
		}
	}
	if !b.conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// Close ends the connection and stops the embedded server.
func (b *Broker) Close() {
	if b.conn != nil {
		b.conn.Close()
	}
	if b.embedded != nil {
		b.embedded.close()
	}
}
