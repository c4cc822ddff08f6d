package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// eventHubsPort is where every namespace has its Kafka endpoint.
const eventHubsPort = "9093"

// NewEventHub makes a source for an Azure event hub. It connects to nothing.
func NewEventHub(c config.EventHubs) *Source {
	host, port, err := net.SplitHostPort(c.Namespace)
	if err != nil {
		host, port = c.Namespace, eventHubsPort
	}
	s := &Source{
		brokers: []string{net.JoinHostPort(host, port)}, topic: c.Hub, start: c.Start, tls: &c.TLS,
		name: fmt.Sprintf("event hub %s in %s", c.Hub, host),
	}
	if c.ConnectionString.IsSet() {
		s.permission = "a connection string whose policy has the Listen claim on " + s.name
		s.signIn = func() (sasl.Mechanism, error) { return withConnectionString(c.ConnectionString) }
		return s
	}
	s.permission = `the role "Azure Event Hubs Data Receiver" on ` + s.name
	s.signIn = func() (sasl.Mechanism, error) {
		identity, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		return withAzureIdentity(identity, host), nil
	}
	return s
}

// isAnotherAzureLog reports whether a message is Azure Monitor's, and has no record of an audit
// category. Other logs may share the hub, and they must not count as unreadable.
func isAnotherAzureLog(message []byte) bool {
	start := bytes.TrimLeft(message, "{ \t\r\n")
	return bytes.HasPrefix(start, []byte(`"records"`)) && bytes.Contains(message, []byte(`"resourceId"`)) &&
		!bytes.Contains(message, []byte("kube-audit")) && !bytes.Contains(message, []byte("verb"))
}

func withConnectionString(secret config.Secret) (sasl.Mechanism, error) {
	connection, err := secret.Read()
	if err != nil {
		return nil, err
	}
	if !strings.Contains(strings.ToLower(connection), "endpoint=sb://") {
		return nil, errors.New("connectionString must hold the whole string, which starts with Endpoint=sb://, and not only the key")
	}
	// The user's name is this literal text for every connection string.
	return plain.Auth{User: "$ConnectionString", Pass: connection}.AsMechanism(), nil
}

// withAzureIdentity gets a token for each connection, and again whenever the broker asks for a new one.
func withAzureIdentity(identity azcore.TokenCredential, host string) sasl.Mechanism {
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, source.CallTimeout)
		defer cancel()
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://" + host + "/.default"}})
		if err != nil {
			return oauth.Auth{}, source.Fail(source.Denied, "found no Azure credentials: %w", err)
		}
		return oauth.Auth{Token: token.Token}, nil
	})
}
