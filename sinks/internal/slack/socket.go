package slack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// buttonsRoute stands for the Socket Mode connection in the metrics.
const buttonsRoute = "buttons"

// socket makes a client that can open Socket Mode connections.
func (c *client) socket() (*socketmode.Client, error) {
	token, err := c.config.AppToken.Read()
	if err != nil {
		return nil, fmt.Errorf("app token: %w", err)
	}
	bounded := *c.http
	bounded.Timeout = c.config.Timeout
	api := slack.New("", slack.OptionAppLevelToken(token), slack.OptionAPIURL(c.config.APIURL), slack.OptionHTTPClient(&bounded))
	return socketmode.New(api, socketmode.OptionLog(log.New(io.Discard, "", 0))), nil
}

// listen takes button presses until ctx ends. Messages go out whether or not it can connect.
func (b *buttons) listen(ctx context.Context) {
	// Slack wants each press acknowledged within three seconds, so acting on them is queued.
	presses := make(chan slack.InteractionCallback, 64)
	acting := make(chan struct{})
	go func() {
		defer close(acting)
		for p := range presses {
			b.handle(ctx, &p)
		}
	}()
	defer func() { close(presses); <-acting }()
	failing := false
	report := func(err error) {
		if err != nil && !failing && ctx.Err() == nil {
			b.env.Log.Error("buttons will not work until Socket Mode connects", "error", classify(err))
		} else if err == nil && failing {
			b.env.Log.Info("buttons work again")
		}
		failing = err != nil
		b.env.Metrics.SetFailing(Name, buttonsRoute, failing)
	}
	for ctx.Err() == nil {
		report(b.connect(ctx, presses, report))
		delivery.Sleep(ctx, 5*time.Second)
	}
}

// connect returns at the first failure to connect, so that the next try reads the token afresh.
func (b *buttons) connect(ctx context.Context, presses chan<- slack.InteractionCallback, report func(error)) error {
	socket, err := b.client.socket()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- socket.RunContext(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case event := <-socket.Events:
			switch data := event.Data.(type) {
			case *socketmode.ConnectedEvent:
				report(nil)
			case *slack.ConnectionErrorEvent:
				if _, limited := errors.AsType[*slack.RateLimitedError](data.ErrorObj); !limited {
					return data.ErrorObj
				}
			case slack.InteractionCallback:
				select {
				case presses <- data:
					_ = socket.AckCtx(ctx, event.Request.EnvelopeID, nil) // It fails only when ctx has ended.
				default: // Without the acknowledgement, Slack shows the person that it failed.
				}
			}
		}
	}
}
