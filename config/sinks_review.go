package config

import (
	"errors"
	"strings"
	"time"
)

// WeeklyReview says where in Slack the weekly review goes, and when. It is off without a target.
type WeeklyReview struct {
	SlackTarget `yaml:",inline"`
	At          WeeklyTime `yaml:"at"`
}

// WeeklyTime is a moment of the week in UTC, written as "Monday 09:00". It counts from Sunday 00:00.
type WeeklyTime time.Duration

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// UnmarshalText reads a day and a time.
func (w *WeeklyTime) UnmarshalText(data []byte) error {
	name, clock, _ := strings.Cut(strings.TrimSpace(string(data)), " ")
	at, err := time.Parse("15:04", strings.TrimSpace(clock))
	for weekday := time.Sunday; weekday <= time.Saturday && err == nil; weekday++ {
		if strings.EqualFold(name, weekday.String()) {
			*w = WeeklyTime(time.Duration(weekday)*day + time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute)
			return nil
		}
	}
	return errors.New(`want a day and a time in UTC, such as "Monday 09:00"`)
}

// Last gives the latest such moment that is not after now.
func (w WeeklyTime) Last(now time.Time) time.Time {
	now = now.UTC()
	sunday := time.Date(now.Year(), now.Month(), now.Day()-int(now.Weekday()), 0, 0, 0, 0, time.UTC)
	at := sunday.Add(time.Duration(w))
	if at.After(now) {
		return at.Add(-week)
	}
	return at
}

func (c *Config) checkWeeklyReview() error {
	const path = "slack.weeklyReview"
	review := &c.Slack.WeeklyReview
	if review.Name() == "" {
		if c.doc.Has(path) {
			return c.doc.Errorf(path, "needs a channel or a webhookURL; put a name that starts with # in quotes")
		}
		return nil
	}
	if !c.doc.Has(path + ".at") {
		review.At = WeeklyTime(day + 9*time.Hour)
	}
	return c.checkSlackTarget(path, &review.SlackTarget)
}
