package diagnose

import "time"

const (
	// skewToWarn is well above what a Date header, in whole seconds, can get wrong.
	skewToWarn = 5 * time.Second
	// skewToFail is how long before its making a site's certificate is valid.
	skewToFail = 24 * time.Hour

	setClock = "turn time synchronisation on, as with: timedatectl set-ntp true"
)

// A Clock is this machine's.
type Clock struct {
	Synchronised *bool     // nil if the kernel would not say
	Committed    time.Time // when this program's source was, if that is known
	Readings     []Reading
}

// A Reading is a server's time, with this machine's just before it was asked and just after it answered.
type Reading struct {
	Server              string
	Asked, Said, Answer time.Time
}

// ahead returns the least by which this machine's clock must be ahead, so that a slow reply is never taken for a wrong clock.
func (r Reading) ahead() time.Duration {
	return max(r.Asked.Sub(r.Said.Add(time.Second)), 0) + min(r.Answer.Sub(r.Said), 0)
}

func judgeClock(c Clock, now time.Time) (findings []Finding) {
	switch {
	case c.Committed.Sub(now) > skewToFail:
		findings = append(findings, found(Failed, "it says %s, which is before this program was written", date(now)).try(setClock))
	case c.Synchronised == nil:
		findings = append(findings, found(Skipped, "the kernel does not say whether it is synchronised"))
	case *c.Synchronised:
		findings = append(findings, found(OK, "it is synchronised"))
	default:
		findings = append(findings, found(Warning, "nothing synchronises it, so runs' times and the expiry of leases may drift").try(setClock))
	}
	for _, r := range c.Readings {
		findings = append(findings, judgeReading(r))
	}
	return findings
}

func judgeReading(r Reading) Finding {
	skew, way := r.ahead().Abs().Round(time.Second), "ahead of"
	if r.ahead() < 0 {
		way = "behind"
	}
	switch {
	case skew >= skewToFail:
		return found(Failed, "it is %s %s the server at %s, which is more than TLS allows", skew, way, r.Server).try("on both machines, %s", setClock)
	case skew >= skewToWarn:
		return found(Warning, "it is %s %s the server at %s, so their times will not agree", skew, way, r.Server).try("on both machines, %s", setClock)
	}
	return found(OK, "it is within %s of the server at %s", skewToWarn, r.Server)
}

func date(t time.Time) string { return t.UTC().Format(time.DateOnly) }
