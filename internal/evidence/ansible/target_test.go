package ansible

import "testing"

func TestTarget(t *testing.T) {
	names := map[string][]string{
		"n1":          {"n1", "n1.lab.test"},
		"n2":          {"n2", "10.0.0.2"},
		"n3.lab.test": {"n3.lab.test", ""},
		"n4.a.test":   {"n4.a.test", "127.0.0.1"},
		"n4.b.test":   {"n4.b.test", "127.0.0.1"},
		"10":          {"10", "n2"},
	}
	for host, want := range map[string]string{
		"n1": "n1", "ubuntu@N1.LAB.TEST.": "n1", "n1.other.test": "", "n10": "",
		"N2": "n2", "n2.lab.test": "", "10.0.0.2": "n2", "10.0.0.3": "", "127": "",
		"n3": "n3.lab.test", "n3.lab": "n3.lab.test", "n3.other.test": "",
		"n4": "", "n4.b.test": "n4.b.test", "127.0.0.1": "", "": "", "root@": "",
	} {
		if got, ok := Target(host, names); got != want || ok != (want != "") {
			t.Errorf("Target(%q) = %q, %v, want %q", host, got, ok, want)
		}
	}
	if got, _ := Target("n2.lab.test", map[string][]string{"n2": {"n2", "10.0.0.2"}}); got != "n2" {
		t.Errorf("a node that is known by no domain is %q under its full name", got)
	}
}
