package alertmanager

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// postable is an alert in Alertmanager's API v2.
type postable struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// post reads credentials and certificates each time, so that rotated ones take effect.
func post(ctx context.Context, c *config.Alertmanager, address string, alerts []postable) error {
	body, err := json.Marshal(alerts)
	if err != nil {
		return err
	}
	auth, err := authorization(c)
	if err != nil {
		return delivery.Misconfigured(err)
	}
	secure, err := tlsConfig(c)
	if err != nil {
		return delivery.Misconfigured(err)
	}
	client := delivery.Client(&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true})
	header := http.Header{}
	if auth != "" {
		header.Set("Authorization", auth)
	}
	err = delivery.PostJSON(ctx, client, address+"/api/v2/alerts", header, body)
	// Alertmanager explains a 400 in a JSON string, and has then stored the batch's valid alerts.
	// A 400 from anything else, such as a TLS port spoken to in plain HTTP, has stored nothing.
	var reason string
	if s, ok := errors.AsType[*delivery.StatusError](err); ok && s.Code == http.StatusBadRequest && json.Unmarshal([]byte(s.Body), &reason) == nil {
		return &delivery.Failure{Result: delivery.Dropped, Err: fmt.Errorf("%w: %s", s, reason)}
	}
	return err
}

func authorization(c *config.Alertmanager) (string, error) {
	if c.Username != "" {
		password, err := c.Password.Read()
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+password)), err
	}
	token, err := c.BearerToken.Read()
	if token == "" {
		return "", err
	}
	return "Bearer " + token, nil
}

func tlsConfig(c *config.Alertmanager) (*tls.Config, error) {
	secure := &tls.Config{}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, err
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

// Probes send each peer a test alert, which resolves by itself.
func Probes(c *config.Alertmanager) []delivery.Probe {
	test := &alert.Alert{ID: "test", Incident: "test", Rule: "kubewitness-test", Cluster: "test", Severity: alert.Info}
	var probes []delivery.Probe
	for _, address := range c.URLs {
		probes = append(probes, delivery.Probe{Sink: Name, Route: address, Timeout: c.Timeout, Try: func(ctx context.Context) (string, error) {
			return "sent the alert kubewitness-test, which resolves in a minute", post(ctx, c, address, []postable{{
				Labels: alertLabels(test, c), Annotations: map[string]string{"summary": "This is a test from kubewitness."},
				StartsAt: time.Now(), EndsAt: time.Now().Add(lateLife),
			}})
		}})
	}
	return probes
}
