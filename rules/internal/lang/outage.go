package lang

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// This file holds the variables about outages that take more than a line.

// outageCause tells the request behind an outage as a clause, marked if it is only likely.
func outageCause(s *Scope) string {
	chain := party(s)
	return wording.Qualified(chain.Text, cause.Certainty(chain.Certain || chain.Fault != ""))
}

var noRefusal = &record.Refusal{}

func podRefusal(s *Scope) *record.Refusal { return cmp.Or(s.Outage.Refusal, noRefusal) }

// outageNodes names the first few of an outage's nodes.
func outageNodes(s *Scope) string {
	const mostNamed = 3
	if names := s.Outage.Nodes; s.Outage.Count > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), s.Outage.Count-mostNamed)
	}
	return text.List(s.Outage.Nodes, mostNamed)
}
