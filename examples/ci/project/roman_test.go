package roman

import (
	"os"
	"testing"
)

func formats(t *testing.T, n int, want string) {
	t.Helper()
	if got := Format(n); got != want {
		t.Errorf("Format(%d) = %q, want %q", n, got, want)
	}
}

func TestAdds(t *testing.T)      { formats(t, 2026, "MMXXVI") }
func TestSubtracts(t *testing.T) { formats(t, 1994, "MCMXCIV") }
func TestZero(t *testing.T)      { formats(t, 0, "") }

func TestRoundTrip(t *testing.T) {
	for n := 1; n < 4000; n++ {
		if got, err := Parse(Format(n)); got != n {
			t.Fatalf("%d came back as %d: %v", n, got, err)
		}
	}
}

// With BREAK=yes it expects what a clock's face has, and fails.
func TestFour(t *testing.T) {
	want := "IV"
	if os.Getenv("BREAK") == "yes" {
		want = "IIII"
	}
	formats(t, 4, want)
}

func TestRefusesNonsense(t *testing.T) {
	for _, numeral := range []string{"", "IIII", "VX", "12"} {
		if n, err := Parse(numeral); err == nil {
			t.Errorf("Parse(%q) = %d", numeral, n)
		}
	}
}
