package blame

import "time"

// probationRuns is how many successes in a row end a probation.
const probationRuns = 5

// A Phase is where a node is between a verdict and full service.
type Phase string

// The phases. A node that is in none is in good standing.
const (
	Held        Phase = "held"
	OnProbation Phase = "probation"
	// Braked is a probation that would have been a hold, but for the brake.
	Braked Phase = "braked"
)

// A Standing is what job outcomes have made of a node. Its JSON is a stored format.
type Standing struct {
	Pace  Pace  `json:"pace,omitzero"`
	Phase Phase `json:"phase,omitempty"`
	// Verdict is the latest, and is kept after the node's return, to tell a relapse.
	Verdict  *Verdict `json:"verdict,omitempty"`
	Relapses int      `json:"relapses,omitempty"`
	// Until ends a held node's cool-down. It is zero for a node that waits for a person.
	Until  time.Time `json:"until,omitzero"`
	Passes int       `json:"passes,omitempty"` // on probation

	Devices []DeviceFault `json:"devices,omitempty"`

	// These come from steps against the node, rather than runs on it.
	Doubt    Doubt    `json:"doubt,omitzero"`
	Reimages Reimages `json:"reimages,omitzero"`
}

// A Doubt makes a node suspect, until a step of the same name succeeds on it.
type Doubt struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
}

// OnProbation reports whether the node takes only work that may be retried, one run at a time.
func (s Standing) OnProbation() bool { return s.Phase == OnProbation || s.Phase == Braked }

// Convicted returns the standing after a verdict. held says whether the brake allows a hold.
// A verdict within the window of the one before is a relapse.
func (s Standing) Convicted(v Verdict, held bool, p Probation, window time.Duration) Standing {
	switch {
	case s.Verdict == nil || v.At.Sub(s.Verdict.At) > window:
		s.Relapses = 0
	case s.Phase != Braked: // a braked node has had no cool-down to relapse from
		s.Relapses++
	}
	s.Verdict, s.Phase, s.Passes, s.Until = &v, Braked, 0, time.Time{}
	if held {
		s.Phase, s.Pace = Held, Pace{}
		if s.Relapses < p.Relapses {
			const longest = 365 * 24 * time.Hour
			s.Until = v.At.Add(min(p.CoolDown, longest>>s.Relapses) << s.Relapses)
		}
	}
	return s
}

// CooledDown reports whether a held node may go on probation, once its health check has passed.
func (s Standing) CooledDown(now time.Time) bool {
	return s.Phase == Held && !s.Until.IsZero() && !now.Before(s.Until)
}

// Succeeded returns the standing after a run has succeeded on the node.
func (s Standing) Succeeded() Standing {
	if s.Pace = (Pace{}); s.OnProbation() {
		if s.Passes++; s.Passes == probationRuns {
			s.Phase, s.Passes = "", 0
		}
	}
	return s
}
