package slack

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// The buttons' action IDs. Messages that are already in Slack carry them, so they never change.
const (
	actionAcknowledge = "acknowledge"
	actionClose       = "close"
	actionSilenceHour = "silence_hour"
	actionSilenceDay  = "silence_day"
	actionExpected    = "expected"
	actionHold        = "hold"
	actionRelease     = "release"
)

// buttonsFor gives an incident's buttons. Most stay when it has recovered, since many incidents do so
// within minutes, before anyone has looked.
func buttonsFor(v outbox.View) slack.Block {
	var list []slack.BlockElement
	add := func(wanted bool, action, label string, style slack.Style) {
		if wanted {
			list = append(list, slack.NewButtonBlockElement(action, v.Key, plain(label)).WithStyle(style))
		}
	}
	open := v.Incident.State != incident.Closed
	add(open && v.Incident.Acknowledged == nil, actionAcknowledge, "Acknowledge", slack.StylePrimary)
	if mayBeHeld(v) {
		list = append(list, holdButton(v.Key))
	}
	add(open, actionClose, "Close…", "")
	add(v.Incident.Expected == nil, actionExpected, "Mark as expected", "")
	add(true, actionSilenceHour, "Silence for an hour", "")
	add(true, actionSilenceDay, "Silence for a day", "")
	return slack.NewActionBlock("", list...)
}

// memberPrefix starts the name of someone who pressed a button, as in "slack:U024BE7LH alice".
const memberPrefix = "slack:"

var memberID = regexp.MustCompile(`^[UW][A-Z0-9]{2,20}$`)

// memberOf gives the member ID in such a name, or nothing for any other name.
func memberOf(name string) string {
	rest, fromSlack := strings.CutPrefix(name, memberPrefix)
	id, _, _ := strings.Cut(rest, " ")
	if fromSlack && memberID.MatchString(id) {
		return id
	}
	return ""
}

// Recorder takes down what people say through the buttons.
type Recorder interface {
	actions.Recorder
	// Record logs an action on an incident that the daemon does not have.
	Record(ctx context.Context, entry actions.Entry) error
}

// buttons acts on what people press.
type buttons struct {
	env      delivery.Env
	client   *client
	outbox   *outbox.Outbox
	recorder Recorder
	holds    Holds
}

// press is a button that was pressed, or the form that the Close button opens once it is submitted.
type press struct {
	action  string
	key     string // The key of the incident's entry in the outbox.
	channel string
	thread  string // The incident's message, which the button is on or under.
	// trigger lets us open a form in answer to a button. It is empty for a submitted form.
	trigger string
	note    string
}

// The form that asks for a note has one field.
const (
	noteField = "note"
	maxNote   = 500
)

func pressOf(c *slack.InteractionCallback) (p press, ok bool) {
	switch {
	case c.Type == slack.InteractionTypeBlockActions && len(c.ActionCallback.BlockActions) > 0:
		button := c.ActionCallback.BlockActions[0]
		thread := cmp.Or(c.Container.ThreadTs, c.Container.MessageTs)
		return press{action: button.ActionID, key: button.Value, channel: c.Container.ChannelID, thread: thread, trigger: c.TriggerID}, true
	case c.Type == slack.InteractionTypeViewSubmission && c.View.CallbackID == actionClose && c.View.State != nil:
		p = press{action: actionClose, note: c.View.State.Values[noteField][noteField].Value}
		p.key, p.channel, _ = strings.Cut(c.View.PrivateMetadata, " ")
		return p, true
	}
	return press{}, false
}

// handle acts on a press, or tells the person alone why not.
func (b *buttons) handle(ctx context.Context, c *slack.InteractionCallback) {
	p, ok := pressOf(c)
	if !ok || !memberID.MatchString(c.User.ID) {
		return
	}
	log := b.env.Log.With("action", p.action, "member", c.User.ID)
	acting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	refusal := b.act(acting, c.User, p)
	if refusal == nil {
		log.Info("button pressed", "name", c.User.Name)
		return
	}
	log.Warn("button press refused", "error", refusal)
	telling, cancel := context.WithTimeout(ctx, b.client.config.Timeout)
	defer cancel()
	api, err := b.client.api()
	if err == nil {
		_, err = api.PostEphemeralContext(telling, p.channel, c.User.ID, slack.MsgOptionText(inert("That did not work: "+refusal.Error()+"."), false))
	}
	if err != nil {
		log.Warn("could not say why a button press was refused", "error", delivery.WithoutURL(err))
	}
}

func (b *buttons) act(ctx context.Context, user slack.User, p press) error {
	if allowed := b.client.config.AllowedUsers; len(allowed) > 0 && !slices.Contains(allowed, user.ID) {
		return errors.New("you are not among slack.allowedUsers in kubewitness's config")
	}
	v, err := b.outbox.Look(p.key)
	if err != nil {
		return errors.New("kubewitness does not know this message: it is too old, or from another installation that uses the same app")
	}
	mark := incident.Mark{
		By: text.Cut(join(" ", memberPrefix+user.ID, user.Name), 200), Via: actions.ViaSlack,
		Time: time.Now().UTC(), Note: strings.TrimSpace(p.note),
	}
	switch p.action {
	case actionAcknowledge:
		return b.mark(ctx, v, incident.Acknowledge, mark)
	case actionExpected:
		return b.mark(ctx, v, incident.MarkExpected, mark)
	case actionClose:
		if p.trigger != "" {
			return b.askForNote(ctx, v, p)
		}
		return b.mark(ctx, v, incident.Close, mark)
	case actionHold, actionRelease:
		return b.changeHold(ctx, v, p, mark)
	case actionSilenceHour:
		return b.silence(ctx, v, mark, time.Hour)
	case actionSilenceDay:
		return b.silence(ctx, v, mark, 24*time.Hour)
	}
	return errors.New("this release has no such button")
}

// mark makes an action part of the incident. The message changes when the new revision arrives.
func (b *buttons) mark(ctx context.Context, v outbox.View, action incident.Action, mark incident.Mark) error {
	if !v.Summary {
		_, err := b.recorder.Act(ctx, v.Incident.ID, action, mark)
		return err
	}
	// The daemon has no such incident, so the outbox keeps the mark. The action log still hears of it.
	entry := actions.Entry{Action: actions.Kind(action), Mark: mark, Cluster: v.Incident.Cluster, Incident: v.Incident.ID, Detail: v.Incident.Title}
	if err := b.recorder.Record(ctx, entry); err != nil {
		return err
	}
	return b.outbox.MarkSummary(ctx, v.Key, action, mark)
}

func (b *buttons) askForNote(ctx context.Context, v outbox.View, p press) error {
	api, err := b.client.api()
	if err != nil {
		return err
	}
	input := slack.NewPlainTextInputBlockElement(nil, noteField)
	input.Multiline, input.MaxLength = true, maxNote
	field := slack.NewInputBlock(noteField, plain("What happened, and what was done?"), nil, input)
	field.Optional = true
	_, err = api.OpenViewContext(ctx, p.trigger, slack.ModalViewRequest{
		Type: slack.VTModal, CallbackID: actionClose, PrivateMetadata: p.key + " " + p.channel,
		Title: plain("Close the incident"), Submit: plain("Close it"), Close: plain("Cancel"),
		Blocks: slack.Blocks{BlockSet: []slack.Block{prose(headline(v.Incident, "")), field}},
	})
	return classify(err)
}

func (b *buttons) silence(ctx context.Context, v outbox.View, by incident.Mark, length time.Duration) error {
	_, err := b.env.Silences.Add(silence.WithCaller(ctx, by), silence.Silence{
		Matchers: likeThis(v), Until: by.Time.Add(length),
		Author: by.By, Reason: text.Cut("Silenced in Slack: "+v.Incident.Title, 500),
	})
	if err != nil {
		return err
	}
	return b.outbox.RecheckSilences(ctx, v.Key)
}

// likeThis matches the same users doing the same in the same places, and nothing more severe. It
// covers the incident's alerts too, which Alertmanager may be sent one by one.
func likeThis(v outbox.View) silence.Matchers {
	inc := v.Incident
	m := silence.Matchers{Exact: true, Clusters: []string{inc.Cluster}}
	// A silence takes no values at all as the one value "".
	add := func(list *[]string, values ...string) {
		if len(values) == 0 {
			values = []string{""}
		}
		*list = slices.Compact(slices.Sorted(slices.Values(slices.Concat(*list, values))))
	}
	add(&m.Rules, inc.Rules...)
	add(&m.Namespaces, inc.Namespaces...)
	if inc.Responsible == nil {
		add(&m.Users)
	} else {
		add(&m.Users, inc.Responsible.User)
	}
	for _, a := range v.Alerts {
		add(&m.Namespaces, a.Namespaces...)
		add(&m.Users, silence.Users(a)...)
	}
	for _, severity := range []alert.Severity{alert.Info, alert.Warning, alert.Critical}[:inc.Severity.Rank()] {
		m.Severities = append(m.Severities, string(severity))
	}
	return m
}
