package archive

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func TestAnInputLeavesOutWhatIsIgnored(t *testing.T) {
	from, to := mustRoot(t), mustRoot(t)
	for _, err := range []error{
		from.MkdirAll("src/.venv", 0o700), from.MkdirAll("src/build", 0o700), from.Mkdir("build", 0o700),
		from.Symlink("/usr/bin/python3", "src/.venv/python"),
		from.WriteFile("build/a", nil, 0o600), from.WriteFile("src/build/b", nil, 0o600), from.WriteFile("src/c.pyc", nil, 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	ignored, _ := ParseIgnored(".venv/\r\n# of the top only\r\n/build \r\n\r\n*.pyc")
	var packed bytes.Buffer
	if err := PackInput(t.Context(), &packed, from, roomy, ignored...); err != nil {
		t.Fatal(err)
	}
	if names, err := UnpackTree(&packed, to); err != nil || !slices.Equal(names, []string{"src/build/b"}) {
		t.Errorf("it has %q, %v", names, err)
	}
	for _, line := range []string{"!keep", "[a"} {
		if _, err := ParseIgnored(line); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}

func mustRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return root
}
