package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// These deletions go through the daemon, and make incidents. The storm is as large as an incident can be.
const smallIncidents, smallIncidentPods, stormPods = 200, 50, 100_000

// history times the pages and who on a long history, each as the first question after a restart.
//
// Most deletions are written into the history by the store's own code, and not posted, which would
// take minutes. They are spread over the last 20 hours, so every question's period covers them all.
// Then 200 people each delete 50 pods, and last an operator deletes 100,000, all through the daemon.
func (b *bench) history() error {
	b, err := b.prepare("history", (*bench).buildHistory)
	if err != nil {
		return err
	}
	var storm string
	err = b.afterRestart("history", func(s *server) error {
		found, err := s.incidentOf("operator-0")
		storm = found.ID
		return errors.Join(err, s.reportHistorySize())
	})
	if err != nil {
		return err
	}
	// The oldest pod is asked for, so that none of the history can have been dropped or left out.
	oldest := podName(0)
	for _, page := range []struct{ name, path, want string }{
		{"/", "/", "operator-0"},
		{"/, for a person", "/?user=person7-0", "person7-0 "},
		{"/, for a busy namespace", "/?namespace=team-5", "operator-0"},
		{"/, for a busy operator", "/?user=operator-1", "Deletions over time"},
		{"/, for a busy operator in a namespace", "/?user=operator-1&namespace=team-6", "Deletions over time"},
		{"/, for the operator of the storm", "/?user=operator-0", "Deletions over time"},
		{"/, for the last hour", "/?since=1h", "Deletions over time"},
		{"/, for a year", "/?since=365d", "Deletions over time"},
		{"/deletions", "/deletions", "incidents/" + storm},
		{"/deletions, for one pod", "/deletions?name=" + oldest, "team-0"},
		{"/deletions, for a busy namespace", "/deletions?namespace=team-7", "operator-2"},
		{"/deletions, for a common resource", "/deletions?resource=pods&until=10h", "operator-2"},
		{"/deletions, for two filters that never meet", "/deletions?user=operator-1&namespace=team-7", "No such deletion"},
		{"/deletions, for the operator of the storm", "/deletions?user=operator-0", "incidents/" + storm},
		{"/deletions, for a person", "/deletions?user=person7-0", "Open the incident"},
		{"/deletions, for the storm", "/deletions?incident=" + storm, "Open the incident"},
		{"page of the storm", "/incidents/" + storm, "100,000"},
	} {
		err := b.afterRestart("history", func(s *server) error { return s.timeGet("First "+page.name, page.path, page.want) })
		if err != nil {
			return err
		}
	}
	for _, question := range [][]string{{"pod/" + oldest}, {"-n", "team-7"}} {
		if err := b.afterRestart("history", func(s *server) error { return b.timeWho(s, question) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) buildHistory() error {
	filled := *stored - smallIncidents*smallIncidentPods - stormPods
	if filled < 200 {
		return fmt.Errorf("-deletions: want at least %d", *stored-filled+200)
	}
	fill := exec.Command("go", "run", "-C", testenv.Root(), "./daemon/internal/store/fillhistory",
		"-data-dir", filepath.Join(b.dir, "history"), "-deletions", fmt.Sprint(filled))
	if out, err := fill.CombinedOutput(); err != nil {
		return fmt.Errorf("fillhistory: %w\n%s", err, out)
	}
	return b.afterRestart("history", func(s *server) error {
		next := filled
		for person := range smallIncidents {
			body := bytes.ReplaceAll(deletions(next, smallIncidentPods), []byte("operator"), fmt.Append(nil, "person", person))
			if err := s.post(body); err != nil {
				return err
			}
			next += smallIncidentPods
		}
		for ; next < *stored; next += batchSize {
			if err := s.post(deletions(next, batchSize)); err != nil {
				return err
			}
		}
		return errors.Join(s.awaitWholeStorm(), s.awaitRest())
	})
}

// awaitWholeStorm waits for the revision that has all of the storm. A large incident is revised only now and then.
func (s *server) awaitWholeStorm() error {
	for range 300 {
		if storm, err := s.incidentOf("operator-0"); err == nil && storm.Removed["pods"] == stormPods {
			return nil
		}
		time.Sleep(time.Second)
	}
	return errors.New("the storm's incident is not complete after five minutes")
}

// incidentOf gives a user's latest incident.
func (s *server) incidentOf(user string) (incident.Incident, error) {
	answer, err := s.get("/api/v1/incidents?limit=1&user=" + user)
	if err != nil {
		return incident.Incident{}, err
	}
	var list struct{ Incidents []incident.Incident }
	if err := json.Unmarshal(answer, &list); err != nil || len(list.Incidents) == 0 {
		return incident.Incident{}, errors.Join(err, fmt.Errorf("%s has no incident", user))
	}
	return list.Incidents[0], nil
}

func (s *server) reportHistorySize() error {
	size := regexp.MustCompile(`(?m)^kubewitness_history_bytes ([1-9]\S*)`)
	metrics, err := s.get("/metrics")
	if m := size.FindSubmatch(metrics); m != nil {
		var total float64
		_, err = fmt.Sscan(string(m[1]), &total)
		report(fmt.Sprintf("History on disk, with %d deletions", *stored), "%.0f bytes a deletion", total/float64(*stored))
	}
	return err
}

// timeWho times the whole command, from its start to its last line.
func (b *bench) timeWho(s *server, question []string) error {
	return s.timeAnswer(fmt.Sprint("First who ", question), "operator-", func() ([]byte, error) {
		return exec.Command(b.binary, append([]string{"who", "--server", s.admin}, question...)...).Output()
	})
}

func podName(n int) string { return fmt.Sprintf("worker-%d-%08x", n%500, uint32(n)*2654435761) }

// deletions is a batch in which operator-0 deletes pods in 40 namespaces.
func deletions(from, count int) []byte {
	body, now := []byte(listStart), time.Now()
	for n := from; n < from+count; n++ {
		body = append(appendDeletion(body, n*5, now), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

// appendDeletion adds the event of the n-th pod's deletion.
func appendDeletion(body []byte, n int, at time.Time) []byte {
	return spreadWidely.appendDeletion(body, n, at)
}

// tenancy says over how many users and namespaces a cluster's deletions are spread.
type tenancy struct{ users, namespaces int }

var spreadWidely = tenancy{users: 5, namespaces: 200}

func (t tenancy) appendDeletion(body []byte, n int, at time.Time) []byte {
	return fmt.Appendf(body, `{"level":"Metadata","auditID":"%08x-%04x-4000-8000-%012x","stage":"ResponseComplete","verb":"delete",`+
		`"user":{"username":"operator-%d"},"userAgent":"operator/v1.%[4]d","objectRef":{"resource":"pods","namespace":"team-%d","name":%q},`+
		`"responseStatus":{"code":200},"stageTimestamp":%q}`, uint32(n)*2246822519, uint16(n*7), n*40503, n%t.users, n%t.namespaces, podName(n), at.UTC().Format(stampLayout))
}
