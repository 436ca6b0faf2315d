package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestTheDoctorFindsWhatHasStopped(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	finds := func(status int, check string, state diagnose.State, words string, args ...string) {
		t.Helper()
		r := s.Run(append([]string{"doctor", "-o", "json"}, args...)...)
		var findings []diagnose.Finding
		if err := json.Unmarshal([]byte(r.Stdout), &findings); err != nil || r.Status != status || !slices.ContainsFunc(findings, func(f diagnose.Finding) bool {
			return f.Check == check && f.State == state && strings.Contains(f.Cause, words)
		}) {
			t.Errorf("want status %d, and %s %s with %q; got %+v", status, check, state, words, r)
		}
	}
	server := s.Server("")
	finds(0, "site", diagnose.Warning, "no agent has joined")
	finds(1, "site", diagnose.Warning, "no agent has joined", "--strict")

	s.Agent("n1", 1).Stop()
	finds(1, "agent", diagnose.Failed, "n1 is not running", "--dir", "n1")

	server.Stop()
	finds(1, "agent", diagnose.Failed, "no server to work for", "--dir", "n1")
	finds(1, "site", diagnose.Failed, "no answer")

	stranger := rig.New(t)
	stranger.Listen = strings.TrimPrefix(s.Profile().URL, "http://")
	stranger.Server("")
	finds(1, "agent", diagnose.Failed, "its CA is not this site's", "--dir", "n1")
}

func TestRealLibvirtAnswersTheDoctor(t *testing.T) {
	rig.RequireLibvirt(t)
	s := rig.New(t)
	host := s.Libvirt("h1")
	host.AddForeign("other")
	if out := s.OK("doctor", "--libvirt", host.URI()); !strings.Contains(out, "answers, and its domains number 1") {
		t.Errorf("with libvirt running:\n%s", out)
	}
	host.KillDaemon()
	if r := s.Run("doctor", "--libvirt", host.URI()); r.Status != 1 || !strings.Contains(r.Stdout, "cannot connect to libvirt") {
		t.Errorf("with libvirt dead: %+v", r)
	}
	host.StartDaemon()
}
