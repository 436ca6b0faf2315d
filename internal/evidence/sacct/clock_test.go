package sacct

import (
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

func TestClock(t *testing.T) {
	want := time.Date(2026, 3, 2, 14, 5, 0, 0, time.UTC)
	east := time.FixedZone("EET", 2*60*60)
	tests := []struct {
		zone   *time.Location
		format string
		texts  []string
	}{
		{time.UTC, "", []string{
			"2026-03-02T14:05:00", "2026-03-02 14:05:00", "2026-03-02-14:05:00", "2026-03-02_14:05:00", "2026-03-02 14:05", "2026-03-02T14:05:00.000",
			"2026-03-02T14:05:00Z", "2026-03-02T15:05:00+01:00", "2026-03-02T09:05:00-0500", "2026-03-02 15:05:00+01", "2026-03-02 15:05:00 +0100",
			"2026-03-02 14:05:00 UTC", "2026-03-02 15:05:00 +0100 CET", "2026/03/02 14:05:00", "2026/3/2 2:05:00 PM", "02.03.2026 14:05:00",
			"2 Mar 2026 14:05:00", "02-Mar-2026 14:05", "Mar 2, 2026, 2:05 PM", "Mon Mar  2 14:05:00 2026", "Mon Mar 2 14:05:00 GMT 2026",
			"Mon, 02 Mar 2026 14:05:00 +0000", "20260302T140500", "20260302140500", "1772460300", "1772460300.0", "1772460300000",
		}},
		{east, "", []string{"2026-03-02T16:05:00", "2026-03-02 16:05:00 EET", "2026-03-02T14:05:00Z", "1772460300"}},
		{time.UTC, "%d/%m/%Y %H:%M:%S", []string{"02/03/2026 14:05:00", "2/3/2026 14:05:00", "2026-03-02T14:05:00"}},
		{time.UTC, "%D %I:%M %p", []string{"03/02/26 02:05 PM"}},
		{time.UTC, "%d_%m_%Y_%H_%M", []string{"02_03_2026_14_05"}},
		{time.UTC, "%m.%d.%Y %T", []string{"03.02.2026 14:05:00"}},
		{time.UTC, "%s", []string{"1772460300"}},
	}
	for _, tt := range tests {
		clock, err := NewClock(tt.zone, tt.format)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range tt.texts {
			if got, ok := clock.Parse(text); !ok || !got.Equal(want) {
				t.Errorf("%q in %s with the format %q: got %s, %v", text, tt.zone, tt.format, got, ok)
			}
		}
	}
}

func TestTheClockDoesNotGuess(t *testing.T) {
	clock, _ := NewClock(time.UTC, "")
	for _, text := range []string{
		"01/02/2024 10:00:00", "25/12/2024 10:00:00", "01-02-2024 10:00", "24-01-02 10:00", "03/02-14:05:00", "Mar 2 14:05:00", "14:05:00", "Ystday 14:05",
		"2 Mar 2026", "2026-03-02", "46083.5868", "2026-03-02 14:05:00 CST", "2026-02-30T14:05:00", "9999-03-02T14:05:00", "",
	} {
		if got, ok := clock.Parse(text); ok {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestAFormatMustTellTheWholeTime(t *testing.T) {
	for format, want := range map[string]string{
		"%m/%d-%T": "does not give the year", "%F": "does not give", "%F %I:%M": "does not give", "relative": "does not give", "%Y %j %T": "%j is not one of",
	} {
		if _, err := NewClock(time.UTC, format); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", format, err, want)
		}
	}
}

func FuzzClock(f *testing.F) {
	f.Add("", "Mon Mar  2 14:05:00 2026")
	f.Add("%D %R", "3/2/26 14:05")
	f.Fuzz(func(t *testing.T, format, text string) {
		clock, err := NewClock(time.UTC, format)
		if err != nil {
			return
		}
		first, ok := clock.Parse(text)
		if again, _ := clock.Parse(text); ok && (!audit.Plausible(first) || !again.Equal(first)) {
			t.Fatalf("got %s, and then %s", first, again)
		}
	})
}
