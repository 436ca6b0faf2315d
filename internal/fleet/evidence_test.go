package fleet

import "testing"

func TestPlainMessage(t *testing.T) {
	for want, c := range map[string]Container{
		"":                                      {},
		"exited with code 1":                    {ExitCode: 1, Reason: ReasonError},
		"exited with code 4: no data":           {ExitCode: 4, Reason: ReasonError, Message: "no data\n"},
		"was killed by SIGSEGV (exit code 139)": {ExitCode: 139, Signal: "SIGSEGV", Reason: ReasonError},
		"was killed for going over its memory limit": {ExitCode: 137, Signal: "SIGKILL", Reason: ReasonOOMKilled},
		"could not be started: no such file":         {ExitCode: 127, Reason: ReasonStartError, Message: "no such file"},
	} {
		if got := (Evidence{Containers: []Container{c}}).PlainMessage(); got != want {
			t.Errorf("%+v: got %q, want %q", c, got, want)
		}
	}
}
