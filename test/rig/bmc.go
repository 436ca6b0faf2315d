package rig

import (
	"embed"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

//go:embed bmc
var bmcFiles embed.FS

// BMC starts a simulated BMC on a free loopback port, until the test ends. Its node is off.
func BMC(t testing.TB) (p fleet.Power, powerIsOn func() bool) {
	t.Helper()
	p, state := BMCWithState(t)
	return p, func() bool {
		power, _ := os.ReadFile(filepath.Join(state, "power"))
		return string(power) == "1\n"
	}
}

// BMCWithState is BMC, but returns the folder whose file "calls" lists all that the chassis was asked.
func BMCWithState(t testing.TB) (p fleet.Power, state string) {
	t.Helper()
	program, err := exec.LookPath("ipmi_sim")
	Require(t, err == nil, "ipmi_sim, from the package openipmi")
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p = fleet.Power{Address: free.LocalAddr().String(), User: "admin", Password: "bmc-s3cret"}
	_, port, _ := net.SplitHostPort(p.Address)
	dir := t.TempDir()
	state = filepath.Join(dir, "state")
	fill := strings.NewReplacer("PORT", port, "PASSWORD", p.Password)
	syscall.ForkLock.RLock() // a child that held the script open would make it busy to execute
	err = errors.Join(free.Close(), os.Mkdir(state, 0o700))
	for _, name := range []string{"lan.conf", "bmc.emu", "chassis.sh"} {
		text, unread := bmcFiles.ReadFile("bmc/" + name)
		err = errors.Join(err, unread, os.WriteFile(filepath.Join(dir, name), []byte(fill.Replace(string(text))), 0o700))
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}

	var printed buffer
	cmd := exec.Command(program, "-c", "lan.conf", "-f", "bmc.emu", "-s", "state", "-n")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &printed, &printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	if !Poll(func() bool { return answersPing(p.Address) }) {
		t.Fatalf("ipmi_sim does not answer:\n%s", printed.String())
	}
	return p, state
}

// answersPing sends RMCP's presence ping, which needs no session.
func answersPing(address string) bool {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte{6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0})
	_, err = conn.Read(make([]byte, 64))
	return err == nil
}
