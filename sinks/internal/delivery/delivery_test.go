package delivery

import (
	"net/http"
	"testing"
	"time"
)

func TestRefusal(t *testing.T) {
	for _, c := range []struct {
		code       int
		retryAfter string
		result     Result
		after      time.Duration
	}{
		{429, "7", Retry, 7 * time.Second},
		{429, "soon", Retry, 0},
		{503, "999999", Retry, maxRetryAfter},
		{503, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), Retry, maxRetryAfter},
		{408, "", Retry, 0},
		{404, "", Permanent, 0},
		{302, "", Permanent, 0},
	} {
		if f := Classify(Refusal(c.code, c.retryAfter, "")); f.Result != c.result || f.After != c.after {
			t.Errorf("%+v: got %s after %v", c, f.Result, f.After)
		}
	}
}
