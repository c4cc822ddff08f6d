package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kubewitness/kubewitness/config"
)

func withPassword(c config.SASL) (sasl.Mechanism, error) {
	password, err := c.Password.Read()
	if err != nil {
		return nil, err
	}
	switch c.Mechanism {
	case config.SASLScram256:
		return scram.Auth{User: c.User, Pass: password}.AsSha256Mechanism(), nil
	case config.SASLScram512:
		return scram.Auth{User: c.User, Pass: password}.AsSha512Mechanism(), nil
	}
	return plain.Auth{User: c.User, Pass: password}.AsMechanism(), nil
}

func loadTLS(files config.SourceTLS) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		authorities, err := os.ReadFile(files.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.caFile: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("tls.caFile: %s holds no PEM certificate", files.CAFile)
		}
	}
	if files.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.certFile and tls.keyFile: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}
