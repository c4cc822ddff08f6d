package rules_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestASecretOrConfigMapIsSeenToBeHeldWithoutItsResponse(t *testing.T) {
	for _, resource := range []string{"secrets", "configmaps"} {
		for _, c := range []struct {
			name, options       string
			showsUIDs, released bool
			want                incident.Fate
		}{
			{"held", "{propagationPolicy: Background}", true, false, incident.Terminating},
			{"released", "{propagationPolicy: Background}", true, true, incident.Gone},
			{"in the foreground", "{propagationPolicy: Foreground}", true, false, incident.Gone},
			{"leaving orphans", "{propagationPolicy: Orphan}", true, false, incident.Gone},
			{"at level Metadata", "", true, false, incident.Gone},
			{"in a log with no UIDs", "{propagationPolicy: Background}", false, false, incident.Gone},
		} {
			t.Run(resource+" "+c.name, func(t *testing.T) {
				l := newLive(t, load(t, "", ""), noon)
				l.send(act(0, operator, "create", resource, "lab/other", 1), act(0, operator, "patch", resource, "lab/other", 1))
				if c.showsUIDs {
					other := events(t, act(time.Second, operator, "delete", resource, "lab/other", 1))
					l.post(noon.Add(2*time.Second), bytes.Replace(other, []byte(`"code":200`), []byte(`"code":200,"details":{"uid":"1"}`), 1))
				}
				deletion := act(time.Minute, "ann", "delete", resource, "shop/keys", 1)
				if c.options != "" {
					deletion.Request = body(t, c.options)
				}
				l.send(deletion)
				if c.released {
					l.send(act(2*time.Minute, operator, "patch", resource, "shop/keys", 1))
				}
				l.send(act(2*time.Minute, "ann", "delete", "deployments.apps", "shop/web-$n", 30))
				l.until(noon.Add(3 * time.Minute))
				var got incident.Fate
				for _, loss := range loudIncidents(l.result())[0].Losses {
					if loss.Resource == resource {
						got = loss.Fate
					}
				}
				if got != c.want {
					t.Errorf("it is %q, want %q", got, c.want)
				}
			})
		}
	}
}
