package ansible

import "testing"

func FuzzCompile(f *testing.F) {
	f.Add(`(?P<a>disk)\s+[[:alpha:]\]]{,3}\Z`)
	f.Add(`\Qa(\E|\101(?<!b)`)
	f.Fuzz(func(t *testing.T, pattern string) {
		if compiled, err := Compile(pattern); (err == nil) != (len(compiled) == 1) {
			t.Errorf("%d patterns, and %v", len(compiled), err)
		}
	})
}

func FuzzTarget(f *testing.F) {
	f.Add("ubuntu@a.example.", "a", "10.0.0.1:22")
	f.Fuzz(func(t *testing.T, host, name, address string) {
		names := map[string][]string{name: {address}, "a.other": nil}
		node, found := Target(host, names)
		if _, known := names[node]; found && !known || host == name && node != name {
			t.Errorf("the host is taken for %q", node)
		}
	})
}
