package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Step is one request of a chain, with why the next one is put down to it.
type Step struct {
	// Request tells it as a sentence, with its time.
	Request string
	// Evidence is empty for the last step, and for one whose evidence was not recorded.
	Evidence string
	// Rivals tell the other parties' requests that lost to it.
	Rivals []string
}

// Explained is a chain in words.
type Explained struct {
	// Tied tell the requests that explain the first step equally well, so that none of their senders is named.
	Tied  []string
	Steps []Step
}

func explain(links, tied []incident.Link) (x Explained) {
	for i := range tied {
		x.Tied = append(x.Tied, rival(&tied[i]))
	}
	for i := range links {
		step := Step{Request: request(&links[i]), Evidence: evidence(links[i].Evidence)}
		for j := range links[i].Rivals {
			step.Rivals = append(step.Rivals, rival(&links[i].Rivals[j]))
		}
		x.Steps = append(x.Steps, step)
	}
	return x
}

func request(link *incident.Link) string {
	if link.Time.IsZero() {
		return wording.Link(link) + inNamespace(link.Namespace)
	}
	return wording.Link(link) + inNamespace(link.Namespace) + " at " + link.Time.UTC().Format("15:04:05.000")
}

func evidence(e *incident.Evidence) string {
	if e == nil {
		return ""
	}
	return e.Text + " (" + e.Rank + ")"
}

func rival(link *incident.Link) string { return request(link) + ": " + evidence(link.Evidence) }

// Explained gives the incident's chain with its evidence. It has no steps if the party deleted the worst loss itself.
func (in *Incident) Explained() Explained {
	if len(in.Chain) < 2 && len(in.Tied) == 0 {
		return Explained{}
	}
	return explain(in.Chain, in.Tied)
}

// WriteExplanations writes, for each deletion, its chain with the evidence for each link, and its harm.
func WriteExplanations(page *terminal.Page, rows []history.Row, showCluster bool) {
	const indent = "       "
	for i := range rows {
		d := Deletion{&rows[i]}
		known := cmp.Or(d.Explanation, &incident.Explanation{})
		own := incident.Link{Label: wording.Name(d.User, d.Extra), Verb: d.Verb, Resource: d.Resource, Namespace: d.Namespace, Name: d.Name, Time: d.Time}
		x := explain(append(slices.Clip(known.Links), own), known.Tied)

		if i > 0 {
			page.Line("")
		}
		page.Wrap("", d.Object()+" in "+place(d.Cluster, d.Namespace, showCluster)+", "+wording.Time(d.Time)+" UTC: "+d.Party())
		for _, line := range x.Tied {
			page.Hang("  tie  ", indent, line)
		}
		for n, step := range x.Steps {
			page.Hang(fmt.Sprintf("  %d. ", n+1), "     ", step.Request)
			if step.Evidence != "" {
				page.Hang("     ↓ ", indent, step.Evidence)
			}
			for _, line := range step.Rivals {
				page.Hang("     ✗ ", indent, "not because "+line)
			}
		}
		page.Wrap("  ", d.conclusion(known))
		if harm := d.Harm(); harm != "" {
			page.Wrap("  ", harm+".")
		}
	}
}

// conclusion says why a chain ends where it does.
func (d Deletion) conclusion(known *incident.Explanation) string {
	switch {
	case d.Uncorrected:
		return "This was stored by a release that kept no evidence."
	case len(known.Tied) > 0:
		return "Several parties' requests fit equally well, so none of them is named."
	case d.Responsible == nil:
		return "The log shows no request by a person or a program behind this."
	case d.Responsible.Certainty == alert.Likely:
		for i, link := range known.Links {
			if link.Evidence != nil && link.Evidence.Rank != "proof" {
				return fmt.Sprintf("The name is only likely, because the link from step %d to step %d is no proof.", i+1, i+2)
			}
		}
		return "The name is only likely, because not every link is a proof."
	}
	return "Nothing in the log led to the first request, so its sender is responsible."
}
