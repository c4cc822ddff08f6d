package webhook

import (
	"net/http"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
)

// authenticate accepts a client certificate made out to the cluster, or the cluster's token.
func (h *Handler) authenticate(r *http.Request, route *Route, cluster string) error {
	if guard.FromWebPage(r) {
		return Refuse(http.StatusForbidden, "web pages may not post audit events")
	}
	if h.PKI == nil || route.Admits != nil && route.Admits(r, cluster) {
		return nil
	}
	cert, err := h.PKI.Client(r.TLS)
	if err != nil {
		return Refuse(http.StatusUnauthorized, "%v", err)
	}
	if cert != nil && cert.Subject.CommonName == cluster {
		h.Health.CertificateExpiry.WithLabelValues("client/" + cluster).Set(float64(cert.NotAfter.Unix()))
		return nil
	}
	ok, err := route.hasToken(r, h.Config.Clusters[cluster].Token)
	switch {
	case ok:
		return nil
	case err != nil:
		if h.strangers.Allow() {
			h.Log.Error("cannot read a cluster's token", "cluster", cluster, "error", err)
		}
		return Refuse(http.StatusServiceUnavailable, "the daemon cannot read this cluster's token")
	case cert != nil:
		return Refuse(http.StatusForbidden, "the client certificate is for cluster %q, not %q", cert.Subject.CommonName, cluster)
	}
	return Refuse(http.StatusUnauthorized, "cluster %q needs its client certificate or its bearer token", cluster)
}

func (route *Route) hasToken(r *http.Request, secret config.Secret) (bool, error) {
	if route.Token != nil {
		return guard.IsToken(route.Token(r), secret)
	}
	return guard.HasToken(r, secret)
}
