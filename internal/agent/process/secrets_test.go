package process

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func withSecret(script string) fleet.Launch {
	l := sh(script)
	l.Secrets = []fleet.SecretUse{{Name: "token", Env: "TOKEN", File: "token", Value: []byte("correct-horse\n")}}
	return l
}

func (r *rig) secretFolders() []string {
	folders, _ := filepath.Glob(filepath.Join(r.config.Dir, "scratch", ".secrets-*"))
	return folders
}

func TestARunHasItsSecretsAndShowsNone(t *testing.T) {
	r := start(t)
	o := r.finish("a", withSecret(`stat -c %a $OSTLER_SECRETS/token; echo $TOKEN; cat $OSTLER_SECRETS/token >&2
		{ head -c 4090 /dev/zero | tr '\0' .; echo $TOKEN; } >$OSTLER_TERMINATION_LOG; chmod 0 $OSTLER_SECRETS; printf correct-; exit 1`))
	if stdout, stderr := r.printed("a"); stdout != "400\n***\n***" || stderr != "***\n" {
		t.Errorf("it printed %q and %q", stdout, stderr)
	}
	if message := o.Evidence.Containers[0].Message; !strings.HasSuffix(message, ".***") || strings.Contains(string(o.Evidence.Output), "corr") {
		t.Errorf("%+v", o.Evidence)
	}
	if left, _ := os.ReadDir(o.Scratch); len(left)+len(r.secretFolders()) > 0 {
		t.Errorf("it left %v and %v", left, r.secretFolders())
	}
}

func TestASecretWithNoValueStartsNothing(t *testing.T) {
	r := start(t)
	l := withSecret("true")
	l.Secrets[0].Value = nil
	if o := r.finish("a", l); o.Internal != fleet.JobCreationFailed || !strings.Contains(o.Evidence.Message, "the secret token has no value") {
		t.Errorf("%+v", o)
	}
}

func TestSecretsOutlastTheAgentAndNotTheKeeper(t *testing.T) {
	r := start(t)
	r.launch("a", withSecret(`echo $PPID >$SHARED/keeper; `+gate))
	keeper := r.process("keeper")
	r.close()
	r.settings.MaxScratch = 0
	r.open()
	r.answer()
	r.close() // which waits for the janitor
	if len(r.secretFolders()) != 1 {
		t.Fatal("a live run has lost its secrets")
	}
	keeper.Signal(syscall.SIGKILL)
	keeper.Await(patience)
	if r.open(); len(r.secretFolders()) != 0 {
		t.Error("a dead keeper's secrets are left")
	}
}
