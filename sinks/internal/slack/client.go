package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

var (
	// errRefusedHere is a refusal that concerns one message or its thread, and not the channel.
	errRefusedHere = errors.New("this message or its thread takes no more")
	errCannotLook  = errors.New("the channel's history cannot be read")
)

// message is one call's worth: a new message, a reply to the one at `at`, or an edit of it.
type message struct {
	text      string // what a notification shows
	blocks    []slack.Block
	at        location
	edit      bool
	broadcast bool // a reply that the channel sees too
	token     string
}

type location struct{ channel, ts string }

// client makes single calls, and classifies how they fail.
type client struct {
	config *config.Slack
	http   *http.Client
}

func newClient(c *config.Slack) *client { return &client{c, delivery.Client(nil)} }

// api reads the token each time, so that a mended one takes effect without a restart.
func (c *client) api(options ...slack.Option) (*slack.Client, error) {
	token, err := c.config.BotToken.Read()
	if err != nil {
		return nil, delivery.Misconfigured(fmt.Errorf("bot token: %w", err))
	}
	return slack.New(token, append(options, slack.OptionAPIURL(c.config.APIURL), slack.OptionHTTPClient(c.http))...), nil
}

// send falls back on the first line alone if Slack will not take the blocks.
func (c *client) send(ctx context.Context, target config.SlackTarget, m message) (location, error) {
	at, err := c.sendOnce(ctx, target, m)
	if delivery.IsDropped(err) {
		delivery.Sleep(ctx, pace)
		m.blocks = []slack.Block{markup(m.text)}
		return c.sendOnce(ctx, target, m)
	}
	return at, err
}

func (c *client) sendOnce(ctx context.Context, target config.SlackTarget, m message) (at location, err error) {
	if err := delivery.InTime(ctx); err != nil {
		return at, err
	}
	if target.Channel == "" {
		return at, c.webhook(ctx, target.WebhookURL, m)
	}
	api, err := c.api()
	if err != nil {
		return at, err
	}
	// Slack may drop metadata that an app has not declared, so a block carries the token too.
	if first, ok := m.blocks[0].(*slack.SectionBlock); ok {
		first.BlockID = m.token
	}
	options := []slack.MsgOption{slack.MsgOptionText(m.text, false), slack.MsgOptionBlocks(m.blocks...), slack.MsgOptionParse(false)}
	if m.edit {
		_, _, _, err = api.UpdateMessageContext(ctx, m.at.channel, m.at.ts, options...)
		return m.at, classifyForMessage(err)
	}
	options = append(options, slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: "kubewitness_post", EventPayload: map[string]any{"token": m.token}}))
	channel := target.Channel
	if m.at.ts != "" {
		channel, options = m.at.channel, append(options, slack.MsgOptionTS(m.at.ts))
	}
	if m.broadcast {
		options = append(options, slack.MsgOptionBroadcast())
	}
	at.channel, at.ts, err = api.PostMessageContext(ctx, channel, options...)
	if m.at.ts != "" {
		return at, classifyForMessage(err)
	}
	return at, classify(err)
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

func (c *client) webhook(ctx context.Context, secret config.Secret, m message) error {
	address, err := secret.Read()
	if err != nil {
		return delivery.Misconfigured(fmt.Errorf("webhook URL: %w", err))
	}
	body, err := json.Marshal(struct {
		Text        string        `json:"text"`
		Blocks      []slack.Block `json:"blocks"`
		Parse       string        `json:"parse"`
		UnfurlLinks bool          `json:"unfurl_links"`
		UnfurlMedia bool          `json:"unfurl_media"`
	}{Text: m.text, Blocks: m.blocks, Parse: "none"})
	if err != nil {
		return err
	}
	err = delivery.PostJSON(ctx, c.http, address, nil, body)
	if status, ok := errors.AsType[*delivery.StatusError](err); ok && errorCode.MatchString(status.Body) {
		if refusesContent(status.Body) {
			return &delivery.Failure{Result: delivery.Dropped, Err: errors.New(status.Body)}
		}
		return fmt.Errorf("%w: %s", err, status.Body)
	}
	return err
}
