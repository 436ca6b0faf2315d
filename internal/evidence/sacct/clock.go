package sacct

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

const standardTime = "2006-01-02T15:04:05"

// A Clock reads times. It takes any form that has only one meaning, and
// guesses at none: 01/02/2024 needs a stated format, and a time needs a year.
type Clock struct {
	zone   *time.Location
	stated string // the layout that the user gave, if any
	last   string // the layout of the time before, which the next nearly always shares
}

// NewClock returns a clock for which a time with no zone is in the given one.
// format is empty, or as for strftime and SLURM_TIME_FORMAT.
func NewClock(zone *time.Location, format string) (*Clock, error) {
	c := &Clock{zone: zone, last: standardTime}
	if format == "" || format == "%s" || format == "standard" {
		return c, nil
	}
	c.stated = directives.Replace(format)
	if i := strings.Index(c.stated, "%"); i >= 0 {
		return nil, fmt.Errorf("%.2s is not one of %%Y %%y %%m %%b %%B %%d %%e %%a %%A %%H %%I %%M %%S %%p %%z %%Z %%F %%D %%T %%R", c.stated[i:])
	}
	sample := time.Date(2026, time.November, 23, 21, 47, 0, 0, time.UTC)
	if back, err := time.Parse(c.stated, sample.Format(c.stated)); err != nil || !back.Equal(sample) {
		return nil, fmt.Errorf("%q does not give the year, month, day, hour and minute", format)
	}
	return c, nil
}

// directives turn strftime's format into a layout that takes numbers with or without a leading zero.
var directives = strings.NewReplacer(
	"%Y", "2006", "%y", "06", "%m", "1", "%-m", "1", "%b", "Jan", "%B", "January", "%d", "2", "%-d", "2", "%e", "2",
	"%a", "Mon", "%A", "Monday", "%H", "15", "%I", "3", "%M", "04", "%S", "05", "%p", "PM", "%z", "Z0700", "%Z", "MST",
	"%F", "2006-1-2", "%D", "1/2/06", "%T", "15:04:05", "%R", "15:04")

// Parse returns the time that text stands for.
func (c *Clock) Parse(text string) (time.Time, bool) {
	if c.stated != "" {
		if t, ok := c.parseAs(c.stated, text); ok {
			return t, true
		}
	}
	if t, ok := parseEpoch(text); ok {
		return t, true
	}
	if t, ok := c.parseAs(c.last, text); ok {
		return t, true
	}
	layout := layoutOf(text)
	t, ok := c.parseAs(layout, text)
	if ok {
		c.last = layout
	}
	return t, ok
}

func (c *Clock) parseAs(layout, text string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, text, c.zone)
	// Package time takes an abbreviation that is not the zone's own for UTC.
	name, offset := t.Zone()
	guessed := offset == 0 && t.Location() != c.zone && name != "" && name != "UTC" && name != "GMT"
	return t, err == nil && !guessed && audit.Plausible(t)
}

func (c *Clock) remedy() string {
	if c.stated != "" {
		return "check --time-format against it, or run sacct again with SLURM_TIME_FORMAT=standard"
	}
	return "if it shows the year, day and hour, give its layout, as --time-format '%d/%m/%Y %H:%M:%S', and any zone's name as --timezone; " +
		"if not, run sacct again with SLURM_TIME_FORMAT=standard"
}

// parseEpoch reads seconds or milliseconds since 1970. Fewer digits would be
// a spreadsheet's count of days, and more a date with no punctuation.
func parseEpoch(text string) (t time.Time, ok bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole) != 10 && len(whole) != 13 || strings.Trim(fraction, "0123456789") != "" {
		return t, false
	}
	n, err := strconv.ParseInt(whole, 10, 64)
	if t = time.Unix(n, 0); len(whole) == 13 {
		t = time.UnixMilli(n)
	}
	return t, err == nil && audit.Plausible(t)
}

var (
	timeParts = lazy.Regexp(`^(.+?)([T _-]|, )\d?\d:\d\d(:\d\d(?:[.,]\d+)?)?( [AP]M)?(.*)$`)
	dates     = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006",
		"Jan 2 2006", "Jan 2, 2006", "January 2, 2006", "Mon 2 Jan 2006", "Mon, 2 Jan 2006", "Mon 2006-1-2", "Mon Jan 2", "Jan 2",
	}
	tails = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07", " MST", " Z0700 MST", " 2006", " MST 2006"}
)

// layoutOf returns the layout that a time seems to have.
func layoutOf(text string) string {
	parts := timeParts().FindStringSubmatch(text)
	switch {
	case parts == nil && strings.Contains(text, "T"):
		return "20060102T150405"
	case parts == nil:
		return "20060102150405"
	}
	clock := "15:04"
	if parts[3] != "" {
		clock += ":05"
	}
	if parts[4] != "" {
		clock = strings.Replace(clock, "15", "3", 1) + " PM"
	}
	return firstToFit(dates, parts[1]) + parts[2] + clock + firstToFit(tails, parts[5])
}

func firstToFit(layouts []string, text string) string {
	for _, layout := range layouts {
		if _, err := time.Parse(layout, text); err == nil {
			return layout
		}
	}
	return ""
}
