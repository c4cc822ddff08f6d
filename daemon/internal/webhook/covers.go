package webhook

import (
	"net/http"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
)

// coveredBy gives the period for which a request says that the log has been sent in full, if it names one.
func coveredBy(r *http.Request) (coverage.Spans, error) {
	value := r.URL.Query().Get(api.CoversParameter)
	if value == "" {
		return nil, nil
	}
	first, last, _ := strings.Cut(value, "/")
	from, fromErr := time.Parse(time.RFC3339, first)
	to, toErr := time.Parse(time.RFC3339, last)
	if fromErr != nil || toErr != nil || to.Before(from) {
		return nil, Refuse(http.StatusBadRequest, "%s: want two times in order, as in 2026-01-31T12:00:00Z/2026-01-31T12:05:00Z", api.CoversParameter)
	}
	return coverage.Spans{{From: from, To: to}}, nil
}
