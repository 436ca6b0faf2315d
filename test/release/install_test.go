package release

import (
	"crypto/rand"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/version"
	"github.com/ostler-fleet/ostler/test/rig"
)

const releaseVariable = "OSTLER_TEST_RELEASE"

func TestGoInstall(t *testing.T) {
	requireAsked(t, releaseVariable)
	requirePrograms(t, "go", "git")
	t.Parallel()
	tag := "v0.0.1-test" + strings.ToLower(rand.Text())
	bin, repository := openFolder(t), publish(t, tag)
	in := place{t, t.TempDir(), append(os.Environ(), "GOBIN="+bin, "GOPRIVATE="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)}
	// A module cache of its own would have every dependency compiled again.
	t.Cleanup(func() { forget(in, tag) })
	in.run("go", "install", module+"/cmd/ostler@"+tag)

	if v := in.versionOf(filepath.Join(bin, "ostler")); v.Version != tag || v.Build != version.Module {
		t.Errorf("it says that it is %+v, and it is %s", v, tag)
	}
	if got, want := in.run(filepath.Join(bin, "ostler"), "example", "ci", "-o", "json"), "project/shard.sh"; !strings.Contains(got, want) {
		t.Errorf("the module lacks %s:\n%s", want, got)
	}
	runsTheBlackHole(t, bin)
}

// publish returns a new repository in which the checkout, with what is not yet committed, has that tag.
func publish(t *testing.T, tag string) string {
	in := place{t, checkout(t), append(os.Environ(), "GIT_DIR="+t.TempDir(), "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=/dev/null")}
	in.run("git", "init", "--quiet")
	in.run("git", "add", "--all")
	in.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", tag)
	in.run("git", "tag", tag)
	return in.run("git", "rev-parse", "--absolute-git-dir")
}

// forget takes a version, and the clone that it came from, out of the module cache.
func forget(in place, tag string) {
	in.run("sh", "-ec", `
		cd "$(go env GOMODCACHE)"
		[ ! -e "$0@$1" ] || chmod -R u+w "$0@$1"
		rm -rf "$0@$1" "cache/download/$0/@v/$1".* "cache/download/$0/@v/list"
		for info in $(grep -ls "https://$0\$" cache/vcs/*.info); do rm -rf "${info%.info}"*; done`, module, tag)
}

func TestRelease(t *testing.T) {
	requireAsked(t, releaseVariable)
	t.Parallel()
	binary, deb := build(t, runtime.GOARCH)

	t.Run("the static binary", func(t *testing.T) {
		program, err := elf.Open(binary)
		check(t, err)
		defer program.Close()
		if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("it needs a dynamic linker")
		}
		in, bin := place{t, checkout(t), nil}, openFolder(t)
		commit, dirty := in.run("git", "rev-parse", "HEAD"), in.run("git", "status", "--porcelain") != ""
		if v := in.versionOf(binary); v.Build != version.Release || v.Commit != commit || *v.Dirty != dirty {
			t.Errorf("it says that it is %+v, and it is of %s with dirty %v", v, commit, dirty)
		}
		in.run("install", binary, filepath.Join(bin, "ostler"))
		runsTheBlackHole(t, bin)
	})
	t.Run("the package, unpacked", func(t *testing.T) { testUnpacked(t, deb) })
	t.Run("the package, installed", func(t *testing.T) { testInstalled(t, deb) })
}

func testUnpacked(t *testing.T, deb string) {
	requirePrograms(t, "dpkg-deb", "man", "bash")
	in := place{t, t.TempDir(), append(os.Environ(), "MANWIDTH=300")}
	in.run("dpkg-deb", "--extract", deb, ".")
	for page, want := range map[string]string{"ostler": "ostler-doctor(1)", "ostler-job-list": "--limit", "ostler-agent": "OSTLER_JOIN serves too"} {
		if text := in.run("man", "--manpath", filepath.Join(in.dir, "usr/share/man"), page); !strings.Contains(text, want) {
			t.Errorf("the page of %s lacks %q:\n%s", page, want, text)
		}
	}
	for shell, path := range map[string]string{"bash": "bash-completion/completions/ostler", "zsh": "zsh/vendor-completions/_ostler", "fish": "fish/vendor_completions.d/ostler.fish"} {
		if in.run("cat", "usr/share/"+path) != in.run("usr/bin/ostler", "completion", shell) {
			t.Errorf("%s is not what the program prints for %s", path, shell)
		}
	}
}

// overlaid runs a command where what it writes to the system goes to the folder $0 instead, and no systemd is to be found.
const overlaid = `
	for dir in etc usr var; do
		mkdir -p "$0/upper/$dir" "$0/work/$dir"
		mount -t overlay -o "lowerdir=/$dir,upperdir=$0/upper/$dir,workdir=$0/work/$dir" overlay "/$dir"
	done
	mount -t tmpfs tmpfs /run
	exec "$@"`

func testInstalled(t *testing.T, deb string) {
	requirePrograms(t, "dpkg", "unshare", "systemd-analyze")
	rig.Require(t, os.Geteuid() == 0, "root")
	in := place{t, openFolder(t), nil} // mount would trip on the comma in the name of t.TempDir
	apart := []string{"unshare", "--mount", "--propagation", "private", "sh", "-ec", overlaid, in.dir}
	script := func(text string) string { t.Helper(); return in.run(append(apart, "sh", "-exc", text, deb)...) }

	script(`dpkg --no-triggers --install "$0"; id ostler; test "$(stat -c %U ~ostler-job)" = ostler-job`)
	if complaints := script(`systemd-analyze verify ostler-server.service ostler-agent.service 2>&1`); strings.Contains(complaints, "ostler") {
		t.Errorf("systemd says of the units:\n%s", complaints)
	}
	runsTheBlackHole(t, "/usr/bin", apart...)
	script(`
		mkdir -p /var/lib/ostler /var/lib/ostler-agent
		echo '# mine' | tee -a /var/lib/ostler/data /var/lib/ostler-agent/data /etc/default/ostler-agent
		dpkg --no-triggers --install "$0"
		grep -q mine /etc/default/ostler-agent
		dpkg --no-triggers --purge ostler
		test ! -e /usr/bin/ostler
		test ! -e /etc/default/ostler-agent
		grep -q mine /var/lib/ostler/data
		grep -q mine /var/lib/ostler-agent/data`)
}
