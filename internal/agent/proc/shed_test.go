package proc

import (
	"fmt"
	"slices"
	"testing"
)

func smapsOf(span, mode, file string, anonymous, swap int) string {
	return fmt.Sprintf("%s %s 00000000 fe:00 12    %s\nRss:  64 kB\nAnonymous:  %d kB\nSwap:  %d kB\nVmFlags: rd mr\n", span, mode, file, anonymous, swap)
}

func TestOnlyWhatTheFileStillHasIsShed(t *testing.T) {
	const own = "/opt/my tools/ostler"
	smaps := smapsOf("1000-2000", "r-xp", own, 0, 0) + smapsOf("2000-3000", "r--p", own, 4, 0) + smapsOf("3000-4000", "r--p", own, 0, 4) +
		smapsOf("4000-5000", "rw-p", own, 0, 0) + smapsOf("5000-6000", "r--p", "/lib/libc.so", 0, 0) + smapsOf("6000-7000", "r--p", "", 0, 0) + smapsOf("7000-8000", "r--p", own, 0, 0)
	if got, want := unchanged(smaps, own), []mapping{{0x1000, 0x2000}, {0x7000, 0x8000}}; !slices.Equal(got, want) {
		t.Errorf("it would shed %x, want %x", got, want)
	}
}

func FuzzUnchanged(f *testing.F) {
	f.Add(smapsOf("1000-2000", "r-xp", "/ostler", 0, 0))
	f.Fuzz(func(t *testing.T, smaps string) {
		for _, m := range unchanged(smaps, "/ostler") {
			if m.start == 0 || m.end <= m.start {
				t.Errorf("it would shed %x", m)
			}
		}
	})
}
