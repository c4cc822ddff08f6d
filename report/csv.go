package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// WriteCSV writes a header of comma-separated names, and a row for each item. No cell is a formula.
func WriteCSV[T any](w io.Writer, header string, items []T, row func(*T) []string) error {
	out := csv.NewWriter(w)
	if err := out.Write(strings.Split(header, ",")); err != nil {
		return err
	}
	for i := range items {
		cells := row(&items[i])
		for j, cell := range cells {
			cells[j] = text.Cell(cell)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func csvTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// WriteObjectsCSV writes a row for each object that the incident removed, oldest first.
func (in *Incident) WriteObjectsCSV(w io.Writer) error {
	const header = "deletedAt,cluster,resource,namespace,name,fate,backAt,responsible,deletedBy,cause,finalizers,auditID,incident"
	responsible := partyName(in.Responsible)
	return WriteCSV(w, header, in.Timeline.Objects, func(o *incident.Object) []string {
		var cause string
		if o.Cause != nil {
			cause = o.Cause.Resource + "/" + Name(o.Cause.Name)
		}
		return []string{
			csvTime(o.DeletedAt), in.Cluster, o.Resource, o.Namespace, o.Name, string(o.Fate), csvTime(o.BackAt),
			responsible, o.DeletedBy, cause, strings.Join(o.Finalizers, " "), o.AuditID, in.ID,
		}
	})
}

func partyName(party *incident.Party) string {
	if party == nil {
		return ""
	}
	return wording.Person(party.User, party.Extra)
}

// WriteReviewCSV writes a row for each incident of a review, with what was done about it.
// A log file does not show whether anybody took an incident, so from files that is "unknown".
func WriteReviewCSV(w io.Writer, review *lookup.Review, fromFiles bool) error {
	const header = "id,startsAt,cluster,severity,state,title,responsible,namespaces,rules,removed,stillGone," +
		"handling,takenBy,takenAt,secondsToTake,takenVia,acknowledgedBy,expectedBy,closedBy,notes,silencedBy,silenceReason,routine"
	return WriteCSV(w, header, review.Incidents, func(in *lookup.Reviewed) []string {
		handling := string(in.Handling)
		if fromFiles && in.Handling == lookup.Unattended {
			handling = "unknown"
		}
		row := []string{
			in.ID, csvTime(in.StartsAt), in.Cluster, string(in.Severity), string(in.State), in.Title, partyName(in.Responsible),
			strings.Join(in.Namespaces, " "), strings.Join(in.Rules, " "),
			strconv.Itoa(wording.Total(in.Removed)), strconv.Itoa(wording.Total(in.StillGone)), handling,
		}
		taken := make([]string, 4)
		if m := in.Taken; m != nil {
			taken = []string{wording.Marker(m), csvTime(m.Time), strconv.Itoa(int(in.TakenAfter.Seconds())), m.Via}
		}
		row = append(row, taken...)
		var notes []string
		for _, mark := range []*incident.Mark{in.Acknowledged, in.Expected, in.Closed} {
			if mark == nil {
				row = append(row, "")
				continue
			}
			row = append(row, wording.Marker(mark))
			if mark.Note != "" {
				notes = append(notes, mark.Note)
			}
		}
		silenced := make([]string, 2)
		if s := in.Silenced; s != nil {
			silenced = []string{wording.Marker(wording.Silencer(s.By, s.Author)), s.Reason}
		}
		return append(row, strings.Join(notes, " / "), silenced[0], silenced[1], strconv.FormatBool(in.Routine))
	})
}

// WriteActivityCSV writes a row for each write.
func WriteActivityCSV(w io.Writer, writes []history.Write) error {
	const header = "time,verb,resource,namespace,name,user,person,impersonated,cluster,group,subresource,sourceIP,userAgent,auditID,changed"
	return WriteCSV(w, header, writes, func(x *history.Write) []string {
		return []string{
			csvTime(x.Time), x.Verb, x.Resource, x.Namespace, x.Name, x.User, wording.Person(x.User, x.Extra), x.Impersonated,
			x.Cluster, x.Group, x.Subresource, x.SourceIP, x.UserAgent, x.AuditID, Write{x}.Changed(),
		}
	})
}
