package cli

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// A checkResult is what the pod checks would do with a pod, were it ostler's.
type checkResult struct {
	Action podcheck.Action `json:"action"`
	AsOf   time.Time       `json:"as_of,omitzero"` // zero for a failed pod, where time plays no part
	// Until and Then are when a wait ends and how, if the pod stays as it is.
	Until   time.Time       `json:"until,omitzero"`
	Then    podcheck.Action `json:"then,omitempty"`
	Message string          `json:"message"` // of Then, for a wait
}

// checkPod returns nil for a pod of which the checks have nothing to say.
func checkPod(checks *podcheck.Checks, p pod.Pod, now time.Time) *checkResult {
	if p.Failed {
		if retry, message := checks.Failed(p.View); retry {
			return &checkResult{Action: podcheck.Retry, Message: message}
		}
		return nil
	}
	// A pod whose times were trimmed away would seem to have waited for ever.
	if !p.View.Unstarted() || p.View.Changed().IsZero() {
		return nil
	}
	v := checks.Pending(p.View, now)
	r := &checkResult{Action: v.Action, AsOf: now, Message: v.Message}
	if !v.Recheck.IsZero() {
		// No timer is exact, so limits that run out together are all seen to have.
		then := checks.Pending(p.View, v.Recheck.Add(time.Microsecond))
		r.Until, r.Then, r.Message = v.Recheck.Truncate(time.Millisecond), then.Action, then.Message
	}
	return r
}

// overdue reports whether the checks would give up a pod that shows no fault.
func (r *checkResult) overdue(p pod.Pod) bool {
	return r != nil && !p.Failed && !p.Stuck && r.Action != podcheck.Wait
}

var checkDeeds = map[podcheck.Action]string{podcheck.Fail: "fail it", podcheck.Retry: "send it back to the queue"}

func (r *checkResult) summary() string {
	switch {
	case r.Action != podcheck.Wait:
		return "would " + checkDeeds[r.Action]
	case r.Until.IsZero():
		return "would wait, with no limit"
	}
	return fmt.Sprintf("would wait until %s (%s more), then %s", r.Until.Format(time.RFC3339), r.Until.Sub(r.AsOf).Round(time.Second), checkDeeds[r.Then])
}

// parseExplainAt reads the value of --at. Left out, it gives the zero time.
func parseExplainAt(text string) (time.Time, error) {
	switch text {
	case "":
		return time.Time{}, nil
	case "now":
		return time.Now().UTC().Truncate(time.Second), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	return t.UTC(), err
}
