package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// A channel's history holds other people's messages, and slack-go fails a whole page on one element
// that it does not know. So this file reads the few fields that it needs by itself, one item at a time.

const (
	clockSkew    = 10 * time.Minute
	maxPages     = 20
	maxPageBytes = 16 << 20
)

// page is one answer of a method that lists messages or channels.
type page struct {
	OK       bool              `json:"ok"`
	Error    string            `json:"error"`
	Messages []json.RawMessage `json:"messages"`
	Channels []json.RawMessage `json:"channels"`
	Metadata struct {
		NextCursor string `json:"next_cursor"`
	} `json:"response_metadata"`
}

// tokenHolder is the parts of a message that may carry an attempt's token.
type tokenHolder struct {
	TS     string `json:"ts"`
	Blocks []struct {
		ID string `json:"block_id"`
	} `json:"blocks"`
	Metadata struct {
		Payload struct {
			Token string `json:"token"`
		} `json:"event_payload"`
	} `json:"metadata"`
}

// find looks in a channel, or in one of its threads, for the message that an attempt posted. The
// location is empty if the message is not there.
func (c *client) find(ctx context.Context, channel string, in location, a *outbox.Attempt) (found location, err error) {
	if in.channel == "" {
		in.channel, err = c.channelID(ctx, channel)
		if errors.Is(err, errCannotLook) {
			in.channel = channel // The history then says for itself whether that will do.
		} else if err != nil {
			return location{}, err
		}
	}
	method, query := "conversations.history", url.Values{
		"channel": {in.channel}, "include_all_metadata": {"1"},
		"oldest": {strconv.FormatInt(a.At.Add(-clockSkew).Unix(), 10)},
		"latest": {strconv.FormatInt(a.Until.Add(clockSkew).Unix(), 10)},
	}
	if in.ts != "" {
		method = "conversations.replies"
		query.Set("ts", in.ts)
	}
	err = c.eachPage(ctx, method, query, func(p *page) (stop bool) {
		for _, raw := range p.Messages {
			var m tokenHolder
			_ = json.Unmarshal(raw, &m) // A message that does not fit is someone else's.
			if m.Metadata.Payload.Token == a.Token || len(m.Blocks) > 0 && m.Blocks[0].ID == a.Token {
				found = location{in.channel, m.TS}
				return true
			}
		}
		return false
	})
	return found, err
}

var channelIDForm = regexp.MustCompile(`^[CGD][A-Z0-9]+$`)

// channelID turns a name into the ID that Slack's history wants.
func (c *client) channelID(ctx context.Context, name string) (id string, err error) {
	if channelIDForm.MatchString(name) {
		return name, nil
	}
	query := url.Values{"types": {"public_channel,private_channel"}, "exclude_archived": {"true"}}
	err = c.eachPage(ctx, "users.conversations", query, func(p *page) (stop bool) {
		for _, raw := range p.Channels {
			var channel struct{ ID, Name string }
			if json.Unmarshal(raw, &channel) == nil && channel.Name == strings.TrimPrefix(name, "#") {
				id = channel.ID
				return true
			}
		}
		return false
	})
	if err == nil && id == "" {
		err = fmt.Errorf("%w: the app is not in the channel", errCannotLook)
	}
	return id, err
}

// eachPage fails with errCannotLook if no later try would work either.
func (c *client) eachPage(ctx context.Context, method string, query url.Values, visit func(*page) (stop bool)) error {
	query.Set("limit", "200")
	for range maxPages {
		p, err := c.readPage(ctx, method, query)
		if err != nil {
			return err
		}
		if visit(p) || p.Metadata.NextCursor == "" {
			return nil
		}
		query.Set("cursor", p.Metadata.NextCursor)
	}
	return fmt.Errorf("%w: it is too long", errCannotLook)
}

func (c *client) readPage(ctx context.Context, method string, query url.Values) (*page, error) {
	token, err := c.config.BotToken.Read()
	if err != nil {
		return nil, delivery.Misconfigured(fmt.Errorf("bot token: %w", err))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.APIURL+method, strings.NewReader(query.Encode()))
	if err != nil {
		return nil, delivery.Misconfigured(err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, delivery.WithoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		refusal := delivery.Refusal(resp.StatusCode, resp.Header.Get("Retry-After"), "")
		// What answers in Slack's place, such as a proxy, may not know the method.
		if refusal.Result == delivery.Permanent || resp.StatusCode == http.StatusNotImplemented {
			return nil, fmt.Errorf("%w: %w", errCannotLook, refusal)
		}
		return nil, refusal
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	if err != nil {
		return nil, err
	}
	var p page
	if err := json.Unmarshal(body, &p); err != nil {
		return nil, fmt.Errorf("%w: %w", errCannotLook, err)
	}
	if p.OK {
		return &p, nil
	}
	refusal := classify(slack.SlackErrorResponse{Err: p.Error})
	if p.Error != "" && (refusesToken(p.Error) || delivery.Classify(refusal).Result == delivery.Retry) {
		return nil, refusal
	}
	return nil, fmt.Errorf("%w: %w", errCannotLook, refusal)
}
