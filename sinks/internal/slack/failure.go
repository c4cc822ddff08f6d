package slack

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// This file sorts Slack's errors by what should happen next.

func refusesContent(code string) bool {
	return slices.Contains([]string{
		"invalid_blocks", "invalid_blocks_format", "invalid_payload", "msg_too_long", "msg_blocks_too_long", "no_text",
	}, code)
}

func refusesToken(code string) bool {
	return slices.Contains([]string{"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}, code)
}

// advice holds the refusals that a person must mend for a whole channel, or for all of them.
var advice = map[string]string{
	"invalid_auth":      "the token is wrong",
	"token_revoked":     "install the app again and use its new token",
	"missing_scope":     "the app lacks a scope that its manifest asks for",
	"channel_not_found": "check the channel, and invite the app if it is private",
	"not_in_channel":    "invite the app to the channel",
	"is_archived":       "the channel is archived",
}

func rateLimited(wait time.Duration) error {
	return &delivery.Failure{Result: delivery.Retry, After: wait, Refused: true, Err: &delivery.StatusError{Code: http.StatusTooManyRequests}}
}

func classify(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return rateLimited(limited.RetryAfter)
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return delivery.Refusal(status.Code, "", "")
	}
	code := apiError(err)
	switch {
	case code == "":
		return delivery.WithoutURL(err)
	case code == "ratelimited", code == "rate_limited":
		return rateLimited(0)
	case code == "service_unavailable", code == "internal_error", code == "fatal_error", code == "request_timeout":
		return err
	case refusesContent(code):
		return &delivery.Failure{Result: delivery.Dropped, Err: err}
	case advice[code] != "":
		err = fmt.Errorf("%w: %s", err, advice[code])
	}
	return delivery.Misconfigured(err)
}

// classifyForMessage is classify for an edit or a reply. Slack has many codes for refusing those,
// and adds more, so any refusal that is not known to concern the token or the channel is taken to
// concern this message. If that is wrong, the new message that follows is refused and kept.
func classifyForMessage(err error) error {
	code, classified := apiError(err), classify(err)
	if code != "" && delivery.Classify(classified).Result == delivery.Permanent && advice[code] == "" && !refusesToken(code) {
		return &delivery.Failure{Result: delivery.Retry, Refused: true, Err: fmt.Errorf("%w: %w", errRefusedHere, err)}
	}
	return classified
}

func apiError(err error) string {
	answer, _ := errors.AsType[slack.SlackErrorResponse](err)
	return answer.Err
}
