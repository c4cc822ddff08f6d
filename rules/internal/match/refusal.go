package match

import (
	"regexp"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

var (
	// refusedPod finds the pod in the apiserver's message, which has no name if a webhook refused it.
	refusedPod = regexp.MustCompile(`^pods "([^"]+)" is forbidden`)
	// webhookService finds the Service behind a webhook that could not be called.
	webhookService = regexp.MustCompile(`Post "https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc[:/]`)
)

// refusers are the things that can refuse a pod. Each group of a pattern names an object of the resource at the same place.
var refusers = []struct {
	words     string
	pattern   *regexp.Regexp
	resources []string
	isFailure bool
}{
	{"webhook", regexp.MustCompile(`failed calling webhook "([^"]+)"`), []string{record.Webhooks}, true},
	{"webhook", regexp.MustCompile(`admission webhook "([^"]+)" denied`), []string{record.Webhooks}, false},
	{
		"policy", regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)' denied`),
		[]string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"}, false,
	},
	{"quota", regexp.MustCompile(`(?:exceeded|failed) quota: ([a-z0-9.-]+)`), []string{"resourcequotas"}, false},
	{"Pod Security level", regexp.MustCompile(`violates PodSecurity "([a-z]+):`), []string{"namespaces"}, false},
	{"the lack of service account", regexp.MustCompile(`serviceaccount "([^"]+)" not found`), []string{"serviceaccounts"}, false},
	{"the lack of priority class", regexp.MustCompile(`no PriorityClass with name (\S+) was found`), []string{"priorityclasses"}, false},
}

// readRefusedPod keeps what refused a controller's create of a pod. The apiserver's message says so at level Metadata too.
func readRefusedPod(e *audit.Event, r *record.Record) *record.Sign {
	message := text.Cut(e.StatusMessage, maxMessage)
	for _, refuser := range refusers {
		found := refuser.pattern.FindStringSubmatch(message)
		// A quota that makes Jobs queue is doing what it is for.
		if found == nil || refuser.words == "quota" && r.Actor.Controller == "job-controller" {
			continue
		}
		refusal := &record.Refusal{By: refuser.words + " " + keepName(found[1]), IsFailure: refuser.isFailure}
		refusal.IsMissing = strings.Contains(message, `" not found`) || strings.Contains(message, " was found")
		for i, resource := range refuser.resources {
			suspect := incident.Ref{Resource: resource, Name: keepName(found[i+1])}
			if resource == "namespaces" {
				suspect.Name = keepName(e.Namespace)
			} else if resource != record.Webhooks && !kube.BuiltIn(resource).Is(kube.ClusterScoped) {
				suspect.Namespace = keepName(e.Namespace)
			}
			refusal.Suspects = append(refusal.Suspects, suspect)
		}
		if service := webhookService.FindStringSubmatch(message); service != nil && refuser.isFailure {
			refusal.Suspects = append(refusal.Suspects, incident.Ref{Resource: "services", Namespace: keepName(service[2]), Name: keepName(service[1])})
		}
		if pod := refusedPod.FindStringSubmatch(message); pod != nil {
			refusal.Pod = keepName(pod[1])
		}
		return &record.Sign{Kind: record.PodRefused, Refusal: refusal}
	}
	return nil
}
