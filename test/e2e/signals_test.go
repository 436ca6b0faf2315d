package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// timeout sends its signal twice: to its child, and then to its process group.
func TestASignalThatComesTwiceStillCancelsTheJob(t *testing.T) {
	for name, args := range map[string][]string{"run": {"run", "--name", "j", "--", "sleep", "300"}, "apply": {"apply", "--wait", "-f", "job.yaml"}} {
		t.Run(name, func(t *testing.T) {
			s, _ := startFleet(t, "", 1)
			s.Write("job.yaml", "{kind: Job, name: j, command: [sleep, '300']}")
			p := s.Start(args...)
			rig.Eventually(t, "the job is running", func() bool { return s.Node("node1").Used.Slots == 1 })
			p.Signal(syscall.SIGTERM)
			rig.Eventually(t, "it is cancelling", func() bool {
				p.Signal(syscall.SIGTERM)
				return p.Exited() || strings.Contains(p.Stderr(), "cancelling job")
			})
			if r := p.Wait(); r.Status != 130 || s.Ended("j").State != api.Cancelled {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestAnInterruptCancelsAJobWhoseReaderHasStalled(t *testing.T) {
	s, _ := startFleet(t, "", 1)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	cmd := s.Command("run", "--name", "j", "--", "sh", "-c", "seq 1 200000; sleep 300")
	cmd.Stdout = writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = reader.Read(make([]byte, 1))
	_ = cmd.Process.Signal(syscall.SIGINT)
	if j := s.Ended("j"); j.State != api.Cancelled {
		t.Errorf("%+v", j)
	}
	_ = cmd.Wait()
}

func TestOtherCommandsStopAtTheFirstSignal(t *testing.T) {
	s, _ := startFleet(t, "", 0)
	for _, args := range [][]string{{"audit", "-"}, {"explain", "-"}, {"apply", "-f", "-"}, {"node", "import", "-"}, {"secret", "set", "key"}} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		cmd := s.Command(args...)
		cmd.Stdin = reader
		p := rig.Launch(t, cmd, "")
		reader.Close()
		// A write that is larger than the pipe returns only once the command is reading.
		_, _ = writer.WriteString(strings.Repeat("\n", 64<<10+1))
		p.Signal(syscall.SIGTERM)
		if r := p.Wait(); r.Status == 0 {
			t.Errorf("%s: %+v", args, r)
		}
		writer.Close()
	}
}
