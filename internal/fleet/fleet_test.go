package fleet

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]Bytes{
		"0": 0, "1024": KiB, "64Mi": 64 * MiB, "64MiB": 64 * MiB, "64 mi": 64 * MiB, "1.5Gi": 1536 * MiB, ".5Ki": 512,
		"1k": 1000, "2G": 2e9, "2GB": 2e9, "0.1": 1,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("ParseBytes(%q) = %d, %v, want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "Mi", "-1Mi", "64m", "64i", "64kmi", "1,5Gi", "1e9", "64Pi", "99999999999999999999"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d, want an error", text, got)
		}
	}
}

func TestParseCPU(t *testing.T) {
	for text, want := range map[string]CPU{"2": 2000, "0.5": 500, "500m": 500, "0.0001": 1, "-1": 0, "two": 0, "1Gi": 0} {
		if got, err := ParseCPU(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseCPU(%q) = %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "7d": 7 * day, "1d12h": 36 * time.Hour, "30": 0, "-5m": 0, "1d-1h": 0, "99999d": 0, "soon": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseDuration(%q) = %s, %v, want %s", text, got, err, want)
		}
	}
}

func TestDurationsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, day}).Draw(t, "unit")
		d := unit * time.Duration(rapid.IntRange(0, 10000).Draw(t, "n"))
		if back, err := ParseDuration(FormatDuration(d)); back != d || err != nil {
			t.Fatalf("%s was written %q and read as %s, %v", d, FormatDuration(d), back, err)
		}
	})
}

func TestCompareNames(t *testing.T) {
	want := []string{"a", "node", "node2", "node2a", "node10", "node10-1", "rack1-n9", "rack1-n10", "rack2-n1"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, CompareNames); !slices.Equal(got, want) {
		t.Errorf("sorted as %q", got)
	}
}

func TestRoles(t *testing.T) {
	roles := []Role{RoleViewer, RoleUser, RoleAdmin, RoleAgent}
	for role, want := range map[Role][]Role{RoleViewer: roles[:1], RoleUser: roles[:2], RoleAdmin: roles[:3], RoleAgent: roles[3:], "root": nil} {
		for _, need := range roles {
			if role.Allows(need) != slices.Contains(want, need) {
				t.Errorf("%s.Allows(%s) = %v", role, need, role.Allows(need))
			}
		}
	}
}

func TestOutcomeState(t *testing.T) {
	exit := func(code int) Evidence { return Evidence{Containers: []Container{{ExitCode: code}}} }
	for _, tt := range []struct {
		name    string
		outcome Outcome
		want    State
	}{
		{"exit 0", Outcome{Evidence: exit(0)}, Succeeded},
		{"exit 1", Outcome{Evidence: exit(1)}, Failed},
		{"exit 0 after its timeout", Outcome{Evidence: Evidence{Reason: ReasonDeadlineExceeded, Containers: exit(0).Containers}}, Failed},
		{"stopped", Outcome{Stopped: true, Evidence: exit(143)}, Cancelled},
		{"would not stop", Outcome{Stopped: true, Internal: StuckTerminating}, Failed},
	} {
		if got := tt.outcome.State(); got != tt.want {
			t.Errorf("%s: %s, want %s", tt.name, got, tt.want)
		}
	}
}
