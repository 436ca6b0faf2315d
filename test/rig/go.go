package rig

import (
	"os/exec"
	"strings"
	"testing"
)

// GoCache returns the build cache in which Go has just built the test, or "" if go is not on PATH.
// A run inherits no GOCACHE, so a job that runs Go must be given this. With any other cache it may
// have to compile the standard library first, which takes longer than a test waits.
func GoCache(t testing.TB) string {
	t.Helper()
	_, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	out, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatalf("go env GOCACHE: %v", err)
	}
	return strings.TrimSpace(string(out))
}
