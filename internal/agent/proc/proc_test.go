package proc

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestFamilies(t *testing.T) {
	table := Table{
		{Process: Process{1, 0}},
		{Process: Process{10, 5}, Parent: 1},
		{Process: Process{11, 6}, Parent: 10, Exited: true},
		{Process: Process{12, 7}, Parent: 11},
		{Process: Process{13, 4}, Parent: 10}, // the child of an earlier process 10
		{Process: Process{20, 5}, Parent: 1},
	}
	for _, tt := range []struct{ heads, want []int }{
		{nil, nil},
		{[]int{10}, []int{10, 12}},
		{[]int{10, 12, 20}, []int{10, 12, 20}},
	} {
		var got []int
		for _, s := range table.Families(func(p Process) bool { return slices.Contains(tt.heads, p.PID) }) {
			got = append(got, s.PID)
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("families of %v = %v, want %v", tt.heads, got, tt.want)
		}
	}
}

func TestMarksComeRoundWithinTheirKeeper(t *testing.T) {
	keeper := KeeperMark("a")
	if last := keeper + 1<<serialBits - 1; last.Keeper() != keeper || last.Next() != keeper || keeper == KeeperMark("b") {
		t.Errorf("keeper %x, last %x, next %x", keeper, last, last.Next())
	}
}

func TestOnlyTheNamedProcessIsSignalled(t *testing.T) {
	mark := KeeperMark(t.TempDir()).Next()
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	var err error
	if mark.Lend(func() { err = cmd.Start() }); err != nil {
		t.Fatal(err)
	}
	child, err := Stat(cmd.Process.Pid)
	if err != nil || MarkOf(child.PID) != mark || MarkOf(os.Getpid()) == mark {
		t.Errorf("the child's mark is %x and ours %x, want only the first to be %x (%v)", MarkOf(child.PID), MarkOf(os.Getpid()), mark, err)
	}
	Process{PID: child.PID, Start: child.Start - 1}.Signal(syscall.SIGKILL)
	child.Signal(syscall.SIGTERM)
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("it ended with %v", err)
	}
	if left := Sweep(func(p Process) bool { return p == child.Process }, time.Minute); len(left) > 0 || child.Alive() {
		t.Errorf("%v is left", left)
	}
}
