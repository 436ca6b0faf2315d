package ansible

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const playbook = `
- hosts: targets
  connection: local
  gather_facts: false
  vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}"}
  tasks:
    - {fail: {msg: ignored}, ignore_errors: true}
    - fail: {msg: "Wanted 2 disks at {{ ansible_host }}:\n  'é'"}
      when: inventory_hostname == '010'
    - fail: {msg: "item {{ item }}"}
      loop: [1, 2]
      when: inventory_hostname == 'no' and item == 2
    - fail: {msg: password}
      no_log: true
      when: inventory_hostname == 'secret'
    - shell: printf '\377'; seq 50000; exit 3
      when: inventory_hostname == 'loud'
    # Our stand-in for ssh makes a host unreachable with no network.
    - ping:
      vars: {ansible_connection: ssh, ansible_ssh_executable: "{{ playbook_dir }}/ssh"}
      ignore_unreachable: true
      when: inventory_hostname == 'fine'
    - ping:
      vars: {ansible_connection: ssh, ansible_ssh_executable: "{{ playbook_dir }}/ssh"}
      when: inventory_hostname == 'away'
`

func TestPluginUnderAnsible(t *testing.T) {
	if _, err := exec.LookPath("ansible-playbook"); err != nil && os.Getenv("OSTLER_REQUIRE_ALL") != "" {
		t.Fatal("this test needs ansible-playbook")
	} else if err != nil {
		t.Skip("this test needs ansible-playbook")
	}
	dir, plugins := t.TempDir(), t.TempDir()
	hosts := []Host{{"010", "127.0.0.2"}, {Name: "no"}, {Name: "secret"}, {Name: "loud"}, {Name: "fine"}, {Name: "away"}}
	for path, text := range map[string]string{
		filepath.Join(plugins, PluginFile): Plugin,
		filepath.Join(dir, "play.yaml"):    playbook,
		filepath.Join(dir, "hosts.yaml"):   Inventory(hosts),
		filepath.Join(dir, "ssh"):          "#!/bin/sh\necho no route >&2\nexit 255\n",
	} {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(dir, "failures.yaml")
	cmd := exec.CommandContext(t.Context(), "ansible-playbook", "-i", "hosts.yaml", "play.yaml")
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "ANSIBLE_REMOTE_TEMP=" + dir,
		"ANSIBLE_CALLBACK_PLUGINS=" + plugins, "ANSIBLE_FAILURE_LOG=" + path}
	out, _ := cmd.CombinedOutput() // it is meant to fail
	log, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v\n%.4000s", err, out)
	}

	parsed := Read(log)
	matches, damage := parsed.Match(mustCompile(t, "wanted|item 2|non-zero|no route")), parsed.Damage
	got := make(map[string]string)
	for _, m := range append(parsed.Failures(), matches...) {
		got[m.Host] = m.Message
	}
	want := map[string]string{
		"010": "Wanted 2 disks at 127.0.0.2: 'é'", "no": "item 2", "secret": "", "loud": "non-zero return code",
		"away": "Failed to connect to the host via ssh: no route",
	}
	for host, message := range got {
		if w := want[host]; w != "" && strings.HasSuffix(message, w) { // newer versions put words in front
			got[host] = w
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || damage != nil {
		t.Errorf("damage %v, and failures (-want +got):\n%s\n%.4000s", damage, diff, log)
	}
	if text := string(log); strings.Contains(text, "password") || strings.Contains(text, "ignored") || len(text) > 32<<10 {
		t.Errorf("the log holds a secret, an ignored failure or a flood of output:\n%.4000s", log)
	}
}
