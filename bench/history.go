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
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// historySize says how many deletions a history has in all, how many people each delete 50 pods, and how many an operator does.
type historySize struct {
	name                     string
	deletions, people, storm int
}

const podsOfEachPerson = 50

// history times the pages, the API and the commands on a short and a long history.
//
// Most deletions are written into the history by the store's own code, and not posted, which would
// take minutes. They are spread over the last 20 hours, so every question's period covers them all.
// The people's and the storm's go through the daemon, and make incidents. The long one's storm is as large as an incident can be.
func (b *bench) history() error {
	return errors.Join(b.timeHistory(historySize{"short", 5000, 10, 400}), b.timeHistory(historySize{"long", *stored, 200, incident.MaxObjects}))
}

func (b *bench) timeHistory(size historySize) error {
	b, err := b.prepare(size.name, size.build)
	if err != nil {
		return err
	}
	var storm incident.Incident
	err = b.afterRestart(size.name, func(s *server) (err error) {
		storm, err = s.incidentOf("operator-0")
		return errors.Join(err, s.reportHistorySize(size.deletions))
	})
	if err != nil {
		return err
	}
	// The oldest pod is asked for, so that none of the history can have been dropped or left out.
	oldest, lost := podName(0), text.Count(size.storm, "pods")
	return b.timeQuestions(size.name, storm.ID, []question{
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
		{"/deletions?incident=STORM", "Open the incident"},
		{"/incidents", "person"},
		{"/incidents/STORM", lost},
		{"/changes", "operator-0"},
		{"/status", "default"},
		{"/metrics", "kubewitness_"},
		{"/api/v1/deletions?user=operator-1", "operator-1"},
		{"/api/v1/activity?user=operator-0", "operator-0"},
		{"/api/v1/names", "default"},
		{"/api/v1/incidents/STORM", "operator-0"},
		{"status", "default"},
		{"alerts", "operator-0"},
		{"alerts " + storm.Alerts[0], "operator-0"},
		{"incidents", "person9"},
		{"incidents --output markdown", "person9"},
		{"incidents STORM", lost},
		{"incidents acknowledge STORM", storm.ID[:8]},
		{"actions", "acknowledge"},
		{"silence add user=nobody --for 1m --reason timed", "nobody"},
		{"silence list", "nobody"},
		{"who pod/" + oldest, "operator-"},
		{"who -n team-7", "operator-"},
		{"who --user person7-0 --explain", "person7-0"},
		{"who --incident STORM", "operator-0"},
		{"activity --user person7-0", "person7-0"},
		{"activity -n team-5 --diff", "operator-0"},
		{"restore -n team-5 --cluster default", "green"},
		{"restore --incident STORM", "needs restoring"},
	}...)
}

func (size historySize) build(b *bench) error {
	filled := size.deletions - size.people*podsOfEachPerson - size.storm
	if filled < 200 {
		return fmt.Errorf("-deletions: want at least %d", size.deletions-filled+200)
	}
	fill := exec.Command("go", "run", "-C", testenv.Root(), "./daemon/internal/store/fillhistory",
		"-data-dir", filepath.Join(b.dir, size.name), "-deletions", fmt.Sprint(filled))
	if out, err := fill.CombinedOutput(); err != nil {
		return fmt.Errorf("fillhistory: %w\n%s", err, out)
	}
	return b.afterRestart(size.name, func(s *server) error {
		made := generated{at: time.Now(), user: "carol", verb: "create", resource: "configmaps", namespace: "team-5", name: "settings",
			response: `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"settings","namespace":"team-5"},"data":{"colour":"green"}}`}
		gone := made
		gone.at, gone.verb, gone.response = made.at.Add(time.Millisecond), "delete", ""
		if err := s.post(eventList([][]byte{made.encode(), gone.encode()})); err != nil {
			return err
		}
		next := filled
		for person := range size.people {
			body := bytes.ReplaceAll(deletions(next, podsOfEachPerson), []byte("operator"), fmt.Append(nil, "person", person))
			if err := s.post(body); err != nil {
				return err
			}
			next += podsOfEachPerson
		}
		for ; next < size.deletions; next += batchSize {
			if err := s.post(deletions(next, batchSize)); err != nil {
				return err
			}
		}
		return errors.Join(s.awaitWholeStorm(size.storm), s.awaitRest())
	})
}

// awaitWholeStorm waits for the revision that has all of the storm. A large incident is revised only now and then.
func (s *server) awaitWholeStorm(pods int) error {
	for range 300 {
		if storm, err := s.incidentOf("operator-0"); err == nil && storm.Removed["pods"] == pods {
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

func (s *server) reportHistorySize(deletions int) error {
	size := regexp.MustCompile(`(?m)^kubewitness_history_bytes ([1-9]\S*)`)
	metrics, err := s.get("/metrics")
	if m := size.FindSubmatch(metrics); m != nil {
		var total float64
		_, err = fmt.Sscan(string(m[1]), &total)
		report(fmt.Sprintf("History on disk, with %d deletions", deletions), "%.0f bytes a deletion", total/float64(deletions))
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
