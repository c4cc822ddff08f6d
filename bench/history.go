package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"time"
)

// history stores deletions, one a request, then times a restart, the pages and who.
func (b *bench) history() (err error) {
	s, err := b.serve("history", "--insecure")
	if err != nil {
		return err
	}
	for n := 0; n < *stored && err == nil; n += batchSize {
		err = s.post(deletions(n))
	}
	if err := errors.Join(err, s.awaitEmptyJournal(), s.stop()); err != nil {
		return err
	}
	began := time.Now()
	if s, err = b.serve("history", "--insecure"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	report(fmt.Sprintf("Restart to ready with %d deletions", *stored), "%.2f s", time.Since(began).Seconds())

	for _, page := range []string{"/", "/deletions"} {
		if err := s.timeGet(fmt.Sprintf("First %s with %d deletions", page, *stored), page, "operator-"); err != nil {
			return err
		}
	}
	// The oldest, so that the whole history is searched and none of it can have been dropped.
	for _, question := range [][]string{{"pod/" + podName(0)}, {"-n", "team-7"}} {
		began = time.Now()
		out, err := exec.Command(b.binary, append([]string{"who", "--server", s.admin}, question...)...).Output()
		if err != nil || !bytes.Contains(out, []byte("operator-")) {
			return fmt.Errorf("who %s found nothing: %w", question, err)
		}
		report(fmt.Sprint("who ", question), "%.2f s", time.Since(began).Seconds())
	}
	metrics, err := s.get("/metrics")
	if m := regexp.MustCompile(`(?m)^kubewitness_history_bytes (\S+)`).FindSubmatch(metrics); m != nil {
		var size float64
		_, err = fmt.Sscan(string(m[1]), &size)
		report("History on disk", "%.0f bytes a deletion", size/float64(*stored))
	}
	return err
}

func podName(n int) string { return fmt.Sprintf("worker-%d-%08x", n%500, uint32(n)*2654435761) }

func deletions(from int) []byte {
	body, now := []byte(listStart), time.Now()
	for n := from; n < from+batchSize; n++ {
		body = append(appendDeletion(body, n, now), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

// appendDeletion adds the event of the n-th pod's deletion.
func appendDeletion(body []byte, n int, at time.Time) []byte {
	return fmt.Appendf(body, `{"level":"Metadata","auditID":"%08x-%04x-4000-8000-%012x","stage":"ResponseComplete","verb":"delete",`+
		`"user":{"username":"operator-%d"},"userAgent":"operator/v1.%[4]d","objectRef":{"resource":"pods","namespace":"team-%d","name":%q},`+
		`"responseStatus":{"code":200},"stageTimestamp":%q}`, uint32(n)*2246822519, uint16(n*7), n*40503, n%5, n%200, podName(n), at.UTC().Format(stampLayout))
}
