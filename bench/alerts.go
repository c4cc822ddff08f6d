package main

import "fmt"

// alertList stores many alerts, and times each list of them as the first question after a restart.
// Every alert has an incident of its own.
func (b *bench) alertList() error {
	b, err := b.prepare("alerts", func(b *bench) error { return b.afterRestart("alerts", postAlerts) })
	if err != nil {
		return err
	}
	for _, path := range []string{"/api/v1/alerts", "/api/v1/incidents", "/"} {
		if err := b.timeQuestions("alerts", "", question{path, "user-"}); err != nil {
			return err
		}
	}
	return nil
}

func postAlerts(s *server) error {
	// They are spread over clusters, so that no rule meets its limit on keys.
	const perBatch, spreadOver = 250, 50
	for n := 0; n < *alerts; n += perBatch {
		body := []byte(listStart + "]}")
		for i := range perBatch {
			body = withAlertingEvent(body, fmt.Sprint("user-", n+i))
		}
		if err := post(s.client, s.webhook+"/"+clusterName(n/perBatch%spreadOver), body); err != nil {
			return err
		}
	}
	return s.awaitRest()
}
