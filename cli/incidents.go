package cli

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/report/web"
)

// incidentsFlags are the flags of the command incidents.
type incidentsFlags struct {
	*sourceFlags
	period          *periodFlags
	output          *format
	query           lookup.IncidentQuery
	state, severity string
	everyName       bool
}

func incidentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incidents [ID]",
		Short: "List incidents, or tell the whole story of one",
		Long: `Asks the running daemon, or with --file reads audit logs. The start of an ID is enough, if only one incident has it.

With an ID, Markdown is the draft of a post-mortem, and CSV has a row for each object.
Without one, they are a review: what fired, who took it and how soon, and what nobody looked at.
HTML is the web page, as one file that needs nothing else.

In a timeline, before, meanwhile and after mark the party's other writes within 15 minutes.
In a review's CSV, handling is the first of these that fits: would-refuse (the guard only warned), taken (by a person),
silenced, routine, informational, unattended. A saved log cannot show the last, so --file gives unknown.
A cell that a spreadsheet would take for a formula gets a leading apostrophe.`,
		Example: "  kubewitness incidents\n  kubewitness incidents 00ff63b9\n  kubewitness incidents 00ff63b9 --output markdown\n" +
			"  kubewitness incidents --since 7d --output csv\n  kubewitness incidents --file audit.log --output html > incidents.html",
		Args: optionalID,
	}
	f := &incidentsFlags{sourceFlags: addSourceFlags(cmd), period: addPeriodFlags(cmd, "7d"), output: addOutputFlag(cmd, asMarkdown, asHTML, asCSV)}
	flags := cmd.Flags()
	flags.StringVar(&f.query.User, "user", "", userUsage)
	flags.StringVarP(&f.query.Namespace, "namespace", "n", "", "only in this `namespace`")
	flags.StringVar(&f.query.Cluster, "cluster", "", "only in this `cluster`")
	flags.StringVar(&f.query.Rule, "rule", "", "only those with an alert of this `rule`; * stands for any run of characters")
	flags.StringVar(&f.state, "state", "", "only in this `state`: ongoing, stopped, recovered or closed")
	flags.StringVar(&f.severity, "severity", "", "only of this `severity`: critical, warning or info")
	flags.IntVar(&f.query.Limit, "limit", history.DefaultLimit, "the most incidents to list")
	flags.BoolVar(&f.everyName, "all", false, "with an ID, name every object in text and Markdown")
	cmd.AddCommand(incidentActionCommands(f.admin)...)
	cmd.AddCommand(holdCommands(f.admin)...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.parse(); err != nil {
			return err
		}
		reader, now, err := f.open(cmd, history.Query{Cluster: f.query.Cluster})
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return f.show(cmd, reader, args[0], now)
		}
		return f.list(cmd, reader, now)
	}
	return cmd
}

// parse completes the query.
func (f *incidentsFlags) parse() (err error) {
	if err := checkLimit(f.query.Limit); err != nil {
		return err
	}
	if err := lookup.IncidentParameters(&f.query).Parse(url.Values{"state": {f.state}, "severity": {f.severity}}.Encode()); err != nil {
		return fmt.Errorf("--%w", err)
	}
	f.query.Since, f.query.Until, err = f.period.parse(f.fromFiles())
	return err
}

func (f *incidentsFlags) show(cmd *cobra.Command, reader lookup.Reader, id string, now time.Time) error {
	out := cmd.OutOrStdout()
	story, err := reader.Incident(cmd.Context(), id)
	if err != nil {
		return err
	}
	// A script gets the record that it asked for, with its mergedInto. A person wants the story.
	if story.MergedInto != "" && *f.output != asJSON {
		merged := story.ID
		if story, err = lookup.Follow(cmd.Context(), reader, story.MergedInto); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), text.Plain("Incident "+merged+" turned out to be part of "+story.ID+"."))
	}
	if err := addChangesFromLogs(cmd, *f.files, f.query.Cluster, &story.Timeline); err != nil {
		return err
	}
	if *f.output == asJSON {
		return printJSON(out, story)
	}
	story.NextSteps = stepsForLogs(story.NextSteps, logArguments(*f.files, f.query.Cluster, *f.configFile))
	if *f.output == asHTML {
		return web.WriteIncident(out, &story, now)
	}
	in := report.NewIncident(&story, now)
	switch *f.output {
	case asMarkdown:
		return in.WriteMarkdown(out, f.everyName)
	case asCSV:
		return in.WriteObjectsCSV(out)
	}
	page := terminal.NewPage(out)
	in.WriteText(page, f.everyName)
	f.noteEndOfLog(page, now)
	return page.Flush()
}

func (f *incidentsFlags) list(cmd *cobra.Command, reader lookup.Reader, now time.Time) error {
	out := cmd.OutOrStdout()
	switch *f.output {
	case asHTML:
		return web.WriteList(cmd.Context(), out, reader, f.query, now)
	case asMarkdown, asCSV:
		return f.review(cmd, reader, now)
	}
	list, err := reader.Incidents(cmd.Context(), f.query)
	if err != nil {
		return err
	}
	if *f.output == asJSON {
		return printJSON(out, list)
	}
	page := terminal.NewPage(out)
	if len(list.Incidents) == 0 {
		page.Wrap("", f.nothingFound(f.asked(), f.query.Since, f.query.Until))
		return page.Flush()
	}
	report.WriteList(page, list.Incidents, now)
	page.Line("")
	page.Wrap("", report.Tally(list.Incidents)+". Add an ID to this command for its timeline.")
	if list.Truncated {
		page.Wrap("", truncatedNote)
	}
	f.noteEndOfLog(page, now)
	return page.Flush()
}

// asked keeps an empty list from being taken to mean that there are no incidents at all.
func (f *incidentsFlags) asked() string {
	if q := f.query; q == (lookup.IncidentQuery{Since: q.Since, Until: q.Until, Limit: q.Limit}) {
		return "incidents"
	}
	return "such incidents"
}

// noteEndOfLog keeps a reader from taking "ongoing" in an old log to mean now.
func (f *incidentsFlags) noteEndOfLog(page *terminal.Page, end time.Time) {
	if f.fromFiles() {
		page.Line("")
		page.Wrap("", "States and ages are as of the log's end, "+end.UTC().Format(timeLayout)+".")
	}
}

func (f *incidentsFlags) review(cmd *cobra.Command, reader lookup.Reader, now time.Time) error {
	review, err := lookup.ReadReview(cmd.Context(), reader, f.query)
	if err != nil {
		return err
	}
	if *f.output == asMarkdown {
		return report.WriteReviewMarkdown(cmd.OutOrStdout(), &review, now, f.fromFiles())
	}
	if review.Truncated {
		warn(cmd, truncatedNote)
	}
	return report.WriteReviewCSV(cmd.OutOrStdout(), &review, f.fromFiles())
}
