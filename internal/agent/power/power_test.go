package power_test

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// bmc runs the step as a runner would, and returns its termination message.
func bmc(t *testing.T, p fleet.Power, action, timeout string, status int) string {
	t.Helper()
	s := rig.New(t)
	settings, _ := json.Marshal(p)
	r := s.With("OSTLER_POWER="+string(settings), "OSTLER_TARGET=n1", "OSTLER_POWER_TIMEOUT="+timeout, "OSTLER_TERMINATION_LOG="+s.Path("log")).Run("bmc", action)
	message := strings.Join(s.Lines("log"), "\n")
	if r.Status != status || status == 0 && r.Stdout != message+"\n" || status != 0 && !strings.Contains(r.Stderr, "hint: ") {
		t.Errorf("%s: %+v, with the message %q", action, r, message)
	}
	if all := r.Stdout + r.Stderr + message; p.Password != "" && strings.Contains(all, p.Password) {
		t.Errorf("%s shows the password: %s", action, all)
	}
	return message
}

func orders(state string) []string {
	calls, _ := os.ReadFile(filepath.Join(state, "calls"))
	return slices.DeleteFunc(strings.Split(string(calls), "\n"), func(call string) bool { return !strings.HasPrefix(call, "set") })
}

func TestIPMISendsOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	p, state := rig.BMCWithState(t)
	for _, step := range [][2]string{{"status", "off"}, {"off", "off"}, {"on", "on"}, {"on", "on"}, {"status", "on"}, {"cycle", "on"}, {"off", "off"}, {"cycle", "on"}} {
		if got := bmc(t, p, step[0], "1m", 0); got != step[1] {
			t.Errorf("%s left it %q", step[0], got)
		}
	}
	const on, off = "set power 1", "set power 0"
	if got := orders(state); !slices.Equal(got, []string{on, off, on, off, on}) {
		t.Errorf("the chassis got %q", got)
	}
}

func listen(t *testing.T) net.PacketConn {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAnOrderWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	t.Parallel()
	p, state := rig.BMCWithState(t)
	sim, err := net.ResolveUDPAddr("udp", p.Address)
	if err != nil {
		t.Fatal(err)
	}
	var relaying sync.WaitGroup
	t.Cleanup(relaying.Wait)
	relay := listen(t)
	var repeated atomic.Bool
	relaying.Go(func() {
		var client net.Addr
		var last, unanswered string
		for data := make([]byte, 4096); ; {
			n, from, err := relay.ReadFrom(data)
			switch {
			case err != nil:
				return
			case from.String() != sim.String():
				if client, last = from, string(data[:n]); last == unanswered {
					repeated.Store(true)
				}
				_, _ = relay.WriteTo(data[:n], sim)
			case unanswered == "" && len(orders(state)) > 0:
				unanswered = last
			default:
				_, _ = relay.WriteTo(data[:n], client)
			}
		}
	})
	p.Address = relay.LocalAddr().String()
	if got := bmc(t, p, "on", "1m", 0); got != "on" || repeated.Load() || len(orders(state)) != 1 {
		t.Errorf("left it %q, by %q; repeated: %v", got, orders(state), repeated.Load())
	}
}

func TestIPMIFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	good, isOn := rig.BMC(t)
	for _, tt := range []struct {
		change        func(*fleet.Power)
		timeout, want string
	}{
		{func(p *fleet.Power) { p.Password = "not-the-one" }, "1m", "did not accept the user and password"},
		{func(p *fleet.Power) { p.User = "nobody" }, "1m", "did not accept the user and password"},
		{func(p *fleet.Power) { p.CipherSuite = 17 }, "1m", "cipher suite 17"},
		{func(p *fleet.Power) { p.Address = listen(t).LocalAddr().String() }, "300ms", "does not answer"},
		{func(p *fleet.Power) { p.Address = "127.0.0.1:many" }, "1m", "not a host"},
		{func(p *fleet.Power) { p.Address = "" }, "1m", "neither"},
		{func(*fleet.Power) {}, "soon", "not a length of time"},
	} {
		p := good
		tt.change(&p)
		if got := bmc(t, p, "on", tt.timeout, 1); !strings.Contains(got, tt.want) || isOn() {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
	if bmc(t, good, "on", "1m", 0); !isOn() {
		t.Error("with the right settings, it is still off")
	}
}

func script(dir, text string) fleet.Power {
	return fleet.Power{Address: "pdu", User: "me", Password: "it's secret", Command: []string{"sh", "-c", `cd "$0"; ` + text, dir}}
}

func TestACommandIsPolledUntilItsOrderShows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := script(dir, `[ "$OSTLER_TARGET $OSTLER_BMC_ADDRESS $OSTLER_BMC_USER $OSTLER_BMC_PASSWORD$OSTLER_POWER" = "n1 pdu me it's secret" ] || exit 9
		echo $1 >>calls; echo "$OSTLER_BMC_PASSWORD"; echo "$OSTLER_BMC_PASSWORD" >&2
		if [ $1 != status ]; then echo $1 >next; elif [ -e next ]; then mv next now; exit 1; else cat now || echo ON; fi`)
	got := bmc(t, p, "cycle", "1m", 0)
	if calls, _ := os.ReadFile(dir + "/calls"); got != "on" || string(calls) != "status\noff\nstatus\nstatus\non\nstatus\nstatus\n" {
		t.Errorf("left it %q, by %q", got, calls)
	}
}

func TestACommandsFailuresHideThePassword(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ script, timeout, want string }{
		{`echo "bad login $OSTLER_BMC_PASSWORD" >&2; exit 3`, "1m", "exit status 3: bad login [hidden]"},
		{`echo "$OSTLER_BMC_PASSWORD"`, "1m", `printed "[hidden]"`},
		{`[ $1 = status ] && echo off`, "1m", "failed for on"},
		{`echo off`, "3s", "n1 was told once to switch on, and was not seen to within 3s"},
		{`sleep 600`, "100ms", "its time was up"},
	} {
		if got := bmc(t, script(t.TempDir(), tt.script), "on", tt.timeout, 1); !strings.Contains(got, tt.want) {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}
