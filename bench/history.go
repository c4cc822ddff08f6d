package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// These deletions go through the daemon, and make incidents. The storm is as large as an incident can be.
const smallIncidents, smallIncidentPods, stormPods = 200, 50, 100_000

// history times the pages, the API and the commands on a long history, each once, after a restart.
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
	pages := []struct{ path, want string }{
		{"/", "operator-0"},
		{"/?user=person7-0", "person7-0 "},
		{"/?namespace=team-5", "operator-0"},
		{"/?user=operator-1", "Deletions over time"},
		{"/?user=operator-1&namespace=team-6", "Deletions over time"},
		{"/?user=operator-0", "Deletions over time"},
		{"/?since=365d", "Deletions over time"},
		{"/deletions", "operator-0"},
		{"/deletions?name=" + oldest, "team-0"},
		{"/deletions?namespace=team-7", "operator-2"},
		{"/deletions?resource=pods&until=10h", "operator-2"},
		{"/deletions?user=operator-1&namespace=team-7", "No such deletion"},
		{"/deletions?user=operator-0", "team-0"},
		{"/deletions?user=person7-0", "Open the incident"},
		{"/deletions?incident=" + storm, "Open the incident"},
		{"/incidents", "person199"},
		{"/incidents/" + storm, "100,000"},
		{"/changes", "operator-0"},
		{"/status", "default"},
		{"/metrics", "kubewitness_"},
		{"/api/v1/deletions?user=operator-1", "operator-1"},
		{"/api/v1/incidents/" + storm, "operator-0"},
	}
	commands := []struct{ line, want string }{
		{"status", "default"},
		{"alerts", "operator-0"},
		{"incidents", "person199"},
		{"incidents " + storm, "100,000"},
		{"who pod/" + oldest, "operator-"},
		{"who -n team-7", "operator-"},
		{"who --user person7-0 --explain", "person7-0"},
		{"who --incident " + storm, "operator-0"},
		{"activity --user person7-0", "person7-0"},
		{"activity -n team-5", "operator-0"},
	}
	return b.afterRestart("history", func(s *server) error {
		_, err := s.settle()
		for _, page := range pages {
			err = errors.Join(err, s.timeGet(strings.ReplaceAll(page.path, storm, "STORM"), page.path, page.want))
		}
		for _, command := range commands {
			err = errors.Join(err, s.timeAnswer(strings.ReplaceAll(command.line, storm, "STORM"), command.want, func() ([]byte, error) {
				return exec.Command(b.binary, append(strings.Fields(command.line), "--server", s.admin)...).Output()
			}))
		}
		return err
	})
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
