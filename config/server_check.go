package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
	dnsName     = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_]([A-Za-z0-9_.-]{0,251}[A-Za-z0-9])?$`)
)

// CheckClusterName refuses a name that could not stand in a URL, a NATS subject and a certificate.
func CheckClusterName(name string) error {
	if !clusterName.MatchString(name) {
		return errors.New("a cluster's name is up to 63 letters, digits, - and _, and starts with a letter or digit")
	}
	return nil
}

// Loopback reports whether a host, with or without a port, can be reached from this machine only.
func Loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// checkServer also makes the file's paths relative to the file.
func (c *Config) checkServer() error {
	if c.doc.Has("dataDir") {
		c.DataDir = c.resolve(c.DataDir)
	}
	web, nats := &c.Webhook.TLS, &c.NATS.TLS
	for _, path := range []*string{
		&web.CAFile, &web.CAKeyFile, &web.CertFile, &web.KeyFile, &web.ServerCAFile, &web.ClientCAFile,
		&c.NATS.CredentialsFile, &nats.CAFile, &nats.CertFile, &nats.KeyFile,
	} {
		*path = c.resolve(*path)
	}
	if !c.Admin.Token.IsSet() && os.Getenv(AdminTokenVariable) != "" {
		c.Admin.Token.Env = AdminTokenVariable
	}
	if !c.Vault.Key.IsSet() && os.Getenv(VaultKeyVariable) != "" {
		c.Vault.Key.Env = VaultKeyVariable
	}
	errs := []error{
		c.checkSecret("vault.key", &c.Vault.Key),
		c.checkSecret("admin.token", &c.Admin.Token),
		c.checkTokens(),
		c.checkSecret("nats.readerPassword", &c.NATS.ReaderPassword),
		c.checkSecret("nats.password", &c.NATS.Password),
		c.checkSecret("nats.token", &c.NATS.Token),
	}
	for _, name := range slices.Sorted(maps.Keys(c.Clusters)) {
		cluster := c.Clusters[name]
		cluster.Kubeconfig = c.resolve(cluster.Kubeconfig)
		errs = append(errs, c.checkSecret("clusters."+name+".token", &cluster.Token))
		c.Clusters[name] = cluster
	}
	if c.doc.Has("nats.listen") && c.NATS.URL != "" {
		errs = append(errs, c.doc.Errorf("nats.listen", "is for the embedded server; give listen or url, not both"))
	}
	c.problems(func(path, message string) { errs = append(errs, c.doc.Errorf(path, "%s", message)) })
	return errors.Join(errs...)
}

// Check is for settings that flags or code have changed since Load.
func (s *Server) Check() error {
	flags := map[string]string{
		"dataDir": "--data-dir", "webhook.listen": "--listen", "webhook.insecure": "--insecure", "webhook.url": "--url",
		"admin.listen": "--admin-listen", "nats.listen": "--nats-listen", "nats.url": "--nats-url",
	}
	var errs []error
	s.problems(func(path, message string) {
		if flag := flags[path]; flag != "" {
			path = flag + " (" + path + ")"
		}
		errs = append(errs, fmt.Errorf("%s: %s", path, message))
	})
	return errors.Join(errs...)
}

// problems never quotes a value: a URL may hold a password.
func (s *Server) problems(report func(path, message string)) {
	need := func(ok bool, path, message string) {
		if !ok {
			report(path, message)
		}
	}
	const wantAddress = "want host:port, such as 127.0.0.1:9443, or :9443 for every interface"
	need(s.DataDir != "", "dataDir", "is empty")
	need(isAddress(s.Admin.Listen), "admin.listen", wantAddress)

	w := s.Webhook
	need(isAddress(w.Listen), "webhook.listen", wantAddress)
	need(!w.Insecure || Loopback(w.Listen), "webhook.insecure", "serves anyone who can connect, so the webhook must listen on a loopback address")
	need(w.URL == "" || isOrigin(w.URL), "webhook.url", "want https://host or https://host:port, with no path")
	for i, name := range w.Names {
		need(dnsName.MatchString(name) || net.ParseIP(name) != nil, fmt.Sprintf("webhook.names[%d]", i), "want a DNS name or an IP address, with no port")
	}
	need((w.TLS.CAFile == "") == (w.TLS.CAKeyFile == ""), "webhook.tls", "caFile and caKeyFile go together")
	need((w.TLS.CertFile == "") == (w.TLS.KeyFile == ""), "webhook.tls", "certFile and keyFile go together")
	need(w.TLS.ServerCAFile == "" || w.TLS.CertFile != "", "webhook.tls.serverCAFile", "is the issuer of certFile, which is not set")
	need(w.MaxBody >= 1<<20, "webhook.maxBody", "want at least 1MiB")
	need(w.MaxRequests >= 4, "webhook.maxRequests", "want at least 4")

	n := s.NATS
	if n.URL == "" {
		need(n.Listen == "off" || isAddress(n.Listen), "nats.listen", "want host:port, such as 127.0.0.1:4222, or off")
		need(!isAddress(n.Listen) || Loopback(n.Listen) || n.ReaderPassword.IsSet(), "nats.listen", "off loopback, set nats.readerPassword: alerts name people")
	} else {
		need(isNATSURL(n.URL), "nats.url", "want nats://host:port or tls://host:port; separate several with commas")
	}
	need(n.Replicas >= 0 && n.Replicas <= 5, "nats.replicas", "want 1 to 5")
	need((n.User != "") == n.Password.IsSet(), "nats", "user and password go together")
	need((n.TLS.CertFile == "") == (n.TLS.KeyFile == ""), "nats.tls", "certFile and keyFile go together")

	need(s.Storage.JournalSize >= 8<<20, "storage.journalSize", "want at least 8MiB")
	need(s.Storage.HistorySize >= 4<<20, "storage.historySize", "want at least 4MiB")
	need(s.Storage.AlertsSize >= 4<<20, "storage.alertsSize", "want at least 4MiB")
	need(s.Storage.IncidentsSize >= 4<<20, "storage.incidentsSize", "want at least 4MiB")
	need(s.Storage.ObjectsSize >= 4<<20, "storage.objectsSize", "want at least 4MiB")
	need(s.Storage.ActivitySize >= 4<<20, "storage.activitySize", "want at least 4MiB")
	need(s.Storage.ActionsSize >= 4<<20, "storage.actionsSize", "want at least 4MiB")
	need(s.Storage.VaultSize >= 16<<20, "storage.vaultSize", "want at least 16MiB")
	need(s.Storage.VaultAge >= time.Hour, "storage.vaultAge", "want at least 1h")
	need(s.Storage.IncidentsAge >= time.Hour, "storage.incidentsAge", "want at least 1h")
	need(s.Storage.ActivityAge >= time.Hour, "storage.activityAge", "want at least 1h")
	need(s.Storage.ActionsAge >= 24*time.Hour, "storage.actionsAge", "want at least 1d")
	need(s.Storage.HistoryAge >= time.Hour, "storage.historyAge", "want at least 1h")
	need(s.Storage.AlertsAge >= time.Hour, "storage.alertsAge", "want at least 1h")

	for _, name := range slices.Sorted(maps.Keys(s.Clusters)) {
		if err := CheckClusterName(name); err != nil {
			report("clusters."+name, err.Error())
		}
		need(s.Clusters[name].Kubeconfig == "" || !s.Clusters[name].InCluster, "clusters."+name, "give kubeconfig or inCluster, not both")
		need(s.Clusters[name].HoldsAt().Name != "", "clusters."+name+".holds", "want a ConfigMap as NAMESPACE/NAME")
	}
}

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func isOrigin(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Hostname() != "" && strings.TrimSuffix(address, "/") == "https://"+u.Host
}

func isNATSURL(list string) bool {
	for address := range strings.SplitSeq(list, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		// A path means that a password had a slash in it, and the rest of it would be taken for a host.
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) ||
			strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return false
		}
	}
	return true
}
