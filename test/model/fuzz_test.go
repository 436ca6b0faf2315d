package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

// FuzzFromAgent has an agent say anything, with @own for its run, @other for another node's, and @keeper for its keeper.
// The other node's run must not notice, and the server must be able to start again.
func FuzzFromAgent(f *testing.F) {
	const outcome = `{"run": "@own", "ended": "2026-03-01T09:00:00Z", "kept": {}, "status": {}, "evidence": {"message": "m", "output": "AA==", "containers": [{"name": "main", "exit_code": 1}]}}`
	f.Add(`{"outcomes": [` + outcome + `, {"run": "@other", "internal": "pod-missing"}], "health": {"reason": "r"}, "changed": [{"run": "@own", "status": {}, "member": "m"}]}`)
	f.Add(`{"report": {"boot": "b", "facts": {"slots": 2, "role": "executor", "hypervisor": true, "devices": "gpu=0"}, "members": [{"name": "m"}], "keepers": [{"id": "@keeper", "current": true, "live": [{"run": "x", "origin": {}}], "ended": [{"run": "y"}]}]}}`)
	f.Add(`{"cluster": {"members": [{"name": "m", "pods": 1}], "probed": [{"member": "m"}], "sightings": [{"id": "s", "pod": "a/b", "workload": "a/c", "member": "m", "outcome": ` + outcome + `}]}}`)
	f.Add(`{"survey": {"instance": "i", "domains": [{"uuid": "u", "power": "running", "guest": {}}], "folders": ["g"]}, "reply": {"call": "c"}}`)

	f.Fuzz(func(t *testing.T, text string) {
		if json.Unmarshal([]byte(text), new(link.FromAgent)) != nil {
			return
		}
		s := newSite(t, storetest.Migrated(t))
		s.join("other", 1)
		others := s.submit(job.Spec{Array: 1})
		a := s.join("own", 1)
		own := s.submit(job.Spec{Array: 1})

		var m link.FromAgent
		text = strings.NewReplacer("@own", s.runs(own)[0].ID, "@other", s.runs(others)[0].ID, "@keeper", a.current().ID).Replace(text)
		if json.Unmarshal([]byte(text), &m) != nil {
			return
		}
		for _, command := range commandsOf(a, m) {
			// A refusal only closes the link. Anything else is a failed commit, or a panic that the writer has caught.
			err := s.writer.Do(t.Context(), command)
			if refusal, refused := errors.AsType[*fleet.Refusal](err); err != nil && (!refused || refusal.Code == fleet.Unavailable) {
				t.Fatal(err)
			}
		}
		_ = s.stop()
		s.start()
		if open := read(s, store.OpenRuns); len(open) == 0 || !s.runs(others)[0].Ended.IsZero() {
			t.Errorf("another node's run has ended: %+v", s.runs(others))
		}
	})
}

// commandsOf does with a message what the hub does.
func commandsOf(a *agent, m link.FromAgent) (commands []control.Command) {
	add := func(present bool, command control.Command) {
		if present {
			commands = append(commands, command)
		}
	}
	add(m.Report != nil, func(tx *control.Tx) error { return tx.Report(a.id, a.link, *m.Report) })
	add(m.Cluster != nil, func(tx *control.Tx) error {
		return cmp.Or(tx.Heard(a.id, *m.Cluster), workload.Record(tx, a.id, m.Cluster.Sightings))
	})
	add(len(m.Outcomes) > 0, func(tx *control.Tx) error { return tx.Record(a.id, m.Outcomes) })
	add(len(m.Changed) > 0, func(tx *control.Tx) error { return tx.Changed(a.id, m.Changed) })
	add(m.Survey != nil, func(tx *control.Tx) error { return tx.Surveyed(a.id, a.link, *m.Survey, m.Reply) })
	add(m.Health != nil, func(tx *control.Tx) error { return tx.Checked(a.id, *m.Health) })
	return commands
}
