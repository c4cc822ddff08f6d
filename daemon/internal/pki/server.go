package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/config"
)

// Server holds the webhook's certificate and the authorities of its clients, and follows their files.
type Server struct {
	cfg     *config.Server
	current atomic.Pointer[material]
}

type material struct {
	authority *Authority
	serving   tls.Certificate
	trusted   map[string]bool // the authorities of clients, by their certificates in DER
	tls       *tls.Config
}

// NewServer reads the files that OpenAuthority has found or made.
func NewServer(cfg *config.Server) (*Server, error) {
	s := &Server{cfg: cfg}
	return s, s.Reload()
}

// Reload reads the files again, and renews a generated serving certificate when it is due.
// After an error, what was loaded before stays in use.
func (s *Server) Reload() error {
	authority, err := readAuthority(s.cfg)
	if err != nil {
		return err
	}
	files, old, m := s.cfg.Webhook.TLS, s.current.Load(), &material{authority: authority, trusted: map[string]bool{}}
	roots, err := readBundle(files.ClientCAFile)
	if err != nil {
		return err
	}
	roots = append(roots, authority.bundle...)
	switch {
	case files.CertFile != "":
		m.serving, err = readPair(files.CertFile, files.KeyFile)
	case old != nil && authority.stillGood(old.serving.Leaf):
		m.serving = old.serving
	default:
		m.serving, err = authority.serving(&s.cfg.Webhook)
	}
	if err != nil {
		return err
	}
	// HTTP/1.1 alone: it costs less per byte, and a request that waits holds no buffered body.
	m.tls = &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, Certificates: []tls.Certificate{m.serving},
		ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool(), SessionTicketsDisabled: true,
	}
	m.tls.ClientCAs.AppendCertsFromPEM(roots)
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		m.trusted[string(block.Bytes)] = true
	}
	s.current.Store(m)
	return nil
}

func (a *Authority) serving(cfg *config.Webhook) (tls.Certificate, error) {
	names := append([]string{"localhost", "127.0.0.1", "::1"}, cfg.Names...)
	if u, err := url.Parse(cfg.URL); err == nil && u.Host != "" {
		names = append(names, u.Hostname())
	}
	if host, _, _ := net.SplitHostPort(cfg.Listen); !unspecified(host) {
		names = append(names, host)
	} else if host, err := os.Hostname(); err == nil {
		names = append(names, host)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubewitness"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	cert, key, err := issue(&a.pair, ownValidity, template)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// TLS gives each new connection what was loaded last.
func (s *Server) TLS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load().tls, nil }}
}

// Expiry tells when the authority and the serving certificate end.
func (s *Server) Expiry() (ca, serving time.Time) {
	m := s.current.Load()
	return m.authority.pair.Leaf.NotAfter, m.serving.Leaf.NotAfter
}

// Client returns a connection's client certificate, or nil if it showed none. A connection can
// outlive its certificate or the trust in its authority, so both are checked again.
func (s *Server) Client(state *tls.ConnectionState) (*x509.Certificate, error) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil, nil
	}
	for _, chain := range state.VerifiedChains {
		root := chain[len(chain)-1]
		if time.Now().Before(chain[0].NotAfter) && s.current.Load().trusted[string(root.Raw)] {
			return chain[0], nil
		}
	}
	return nil, errors.New("the client certificate has expired, or its authority is no longer trusted")
}
