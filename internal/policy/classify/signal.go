package classify

import (
	"slices"
	"strings"
)

// signals are Linux's, from 1 on. The table is our own because evidence comes
// from Linux nodes, whichever system classifies it.
var signals = []string{
	"HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE",
	"KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM", "STKFLT",
	"CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU",
	"XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
}

// lookUpSignal returns a signal's full name, and the exit code by which a
// shell or a container runtime reports a death from it.
func lookUpSignal(written string) (name string, exitCode int, ok bool) {
	short := strings.TrimPrefix(strings.ToUpper(written), "SIG")
	number := slices.Index(signals, short) + 1
	return "SIG" + short, 128 + number, number > 0
}
