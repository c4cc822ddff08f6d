package delivery

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Client follows no redirect, which would turn a POST into a GET or carry a credential elsewhere.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// InTime fails once ctx's deadline has passed. A process that was paused can get to a call before
// its timers have run, and by then another replica may have made that call.
func InTime(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && time.Now().After(deadline) {
		return context.DeadlineExceeded
	}
	return nil
}

// PostJSON posts once. The address may be a secret: no error holds more of it than its host.
func PostJSON(ctx context.Context, client *http.Client, address string, header http.Header, body []byte) error {
	if err := InTime(ctx); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "https" && req.URL.Scheme != "http" {
		return Misconfigured(errors.New("the address is not an http or https URL"))
	}
	maps.Copy(req.Header, header)
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return WithoutURL(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 512)) // The status alone decides.
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return Refusal(resp.StatusCode, resp.Header.Get("Retry-After"), strings.TrimSpace(string(answer)))
}

// WithoutURL strips the address that net/http puts in its errors.
func WithoutURL(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}
