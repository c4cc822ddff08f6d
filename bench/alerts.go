package main

import (
	"bytes"
	"errors"
	"fmt"
	"time"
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
	if err := errors.Join(err, s.awaitEmptyJournal(), s.stop()); err != nil {
		return err
	}
	if s, err = b.serve("alerts", "--insecure"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	for _, list := range []string{"alerts", "incidents"} {
		cpuBefore, beforeErr := s.cpu()
		began := time.Now()
		answer, err := s.get("/api/v1/" + list)
		took := time.Since(began)
		cpuAfter, afterErr := s.cpu()
		if err := errors.Join(beforeErr, err, afterErr); err != nil {
			return err
		} else if !bytes.Contains(answer, []byte("user-")) {
			return fmt.Errorf("the list of %s is empty", list)
		}
		report(fmt.Sprintf("First list of %s, with %d alerts", list, *alerts), "%.2f s, and %.2f s of CPU", took.Seconds(), (cpuAfter - cpuBefore).Seconds())
	}
	return nil
}
