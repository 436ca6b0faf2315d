package cli

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestASecretIsTypedUnseen(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	for keys, want := range map[string]string{"hunteé\x7fr2\r": "is set", "hunter\rtwo\r": "several lines", "hunter\x03": ""} {
		term := onTerminal(t, s.Command("secret", "set", "key"), 80, 24)
		rig.Eventually(t, "it asks", func() bool { return strings.Contains(term.output(), "Value of key:") })
		_, err := term.master.WriteString(keys)
		term.check(err)
		if term.wait(); strings.Contains(term.output(), "hunte") || !strings.Contains(term.output(), want) {
			t.Errorf("after %q:\n%s", keys, term.output())
		}
	}
	s.OK("run", "--secret", "key", "sh", "-c", "test $KEY = hunter2")
}

func TestAWrappedLoginIsPasted(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	text := s.OK("token", "create", "--role", "user", "--name", "ann", "--login")
	term := onTerminal(t, s.With("XDG_CONFIG_HOME="+s.Path("config")).Command("login"), 80, 24)
	rig.Eventually(t, "it asks", func() bool { return strings.Contains(term.output(), "Paste") })
	_, err := term.master.WriteString(text[:72] + "\r" + text[72:] + "\r")
	term.check(err)
	if term.wait(); strings.Contains(term.output(), text[:20]) || !strings.Contains(term.output(), "as ann") || !strings.Contains(term.output(), "OSTLER_HOME is set") {
		t.Errorf("the terminal has:\n%s", term.output())
	}
}
