package main

import (
	"errors"
	"fmt"
)

// alertList stores many alerts, restarts the daemon, and times the first question about them.
func (b *bench) alertList() (err error) {
	s, err := b.serve("alerts", "--insecure")
	if err != nil {
		return err
	}
	// They are spread over clusters, so that no rule meets its limit on keys.
	const perBatch, spreadOver = 250, 50
	for n := 0; n < *alerts && err == nil; n += perBatch {
		body := []byte(listStart + "]}")
		for i := range perBatch {
			body = withAlertingEvent(body, fmt.Sprint("user-", n+i))
		}
		err = post(s.client, s.webhook+"/"+clusterName(n/perBatch%spreadOver), body)
	}
	if err == nil {
		err = s.awaitEmptyJournal()
	}
	// Real alerts build up over days, so the daemon is given the time to index them too.
	_, settleErr := s.settle()
	if err := errors.Join(err, settleErr, s.stop()); err != nil {
		return err
	}
	if s, err = b.serve("alerts", "--insecure"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	for _, path := range []string{"/api/v1/alerts", "/api/v1/incidents", "/"} {
		if err := s.timeGet(fmt.Sprintf("First %s with %d alerts", path, *alerts), path, "user-"); err != nil {
			return err
		}
	}
	return nil
}
