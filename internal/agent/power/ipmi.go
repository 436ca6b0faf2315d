package power

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	ipmi "github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	ipmiPort = "623"
	// defaultSuite is pinned, since asking a BMC for its suites takes seconds.
	defaultSuite = 3
	// closePatience is given even after the timeout, since a BMC has few sessions to spare.
	closePatience = time.Second
)

// A bmc is a controller that speaks IPMI 2.0. Each request has a session of its
// own, since a BMC may drop its sessions as the power changes.
type bmc struct {
	fleet.Power
	host string
	port int
}

func newBMC(p fleet.Power) (bmc, error) {
	host, portText, err := net.SplitHostPort(p.Address)
	if err != nil {
		host, portText = strings.Trim(p.Address, "[]"), ipmiPort
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	switch {
	case p.Address == "":
		return bmc{}, fleet.Refuse(fleet.Invalid, "the node has neither a BMC's address nor a power command").Try("give it one of them under power")
	case err != nil || host == "" || port == 0:
		return bmc{}, fleet.Refuse(fleet.Invalid, "the BMC's address is not a host, or a host and port").Try("write it as bmc1.example.com or 192.0.2.7:623")
	case len(p.User) > fleet.MaxBMCUser || len(p.Password) > fleet.MaxBMCPassword:
		return bmc{}, fleet.Refuse(fleet.Invalid, "IPMI allows %d bytes of a user's name and %d of a password", fleet.MaxBMCUser, fleet.MaxBMCPassword).Try("check the node's BMC user and password")
	case p.CipherSuite < 0 || p.CipherSuite > fleet.MaxCipherSuite:
		return bmc{}, fleet.Refuse(fleet.Invalid, "IPMI has no cipher suite %d", p.CipherSuite).Try("set the node's cipher_suite to 3 or 17")
	}
	p.CipherSuite = cmp.Or(p.CipherSuite, defaultSuite)
	return bmc{p, host, int(port)}, nil
}

func (b bmc) state(ctx context.Context) (State, error) {
	state := Off
	err := b.session(ctx, func(c *ipmi.Client) error {
		status, err := c.GetChassisStatus(ctx)
		if err != nil {
			return cmp.Or(b.refusal(err), b.silence())
		} else if status.PowerIsOn {
			state = On
		}
		return nil
	})
	return state, err
}

func (b bmc) order(ctx context.Context, want State) error {
	control := chassis.ChassisControlPowerDown
	if want == On {
		control = chassis.ChassisControlPowerUp
	}
	return b.session(ctx, func(c *ipmi.Client) error {
		// Left to itself, the library sends it again when only the answer was lost.
		_, err := c.WithRetry(0).ChassisControl(ctx, control)
		return b.refusal(err)
	})
}

func (b bmc) session(ctx context.Context, use func(*ipmi.Client) error) error {
	c, err := ipmi.NewClient(b.host, b.port, b.User, b.Password)
	if err == nil {
		err = c.WithCipherSuiteID(types.CipherSuiteID(b.CipherSuite)).Connect(ctx)
	}
	if err != nil {
		return b.noSession(err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closePatience)
		defer cancel()
		_ = c.Close(ctx)
	}()
	return use(c)
}

// noSession never quotes the library, whose errors can hold a hash of the password.
// Only their text tells which stage failed.
func (b bmc) noSession(err error) error {
	var unknown *net.DNSError
	switch text := err.Error(); {
	case errors.As(err, &unknown):
		return fleet.Refuse(fleet.Unavailable, "cannot look up the BMC's name %s", b.host).Try("check the node's BMC address, and the runner's DNS")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
	case strings.Contains(text, "Open Session failed"):
		return fleet.Refuse(fleet.Unavailable, "the BMC at %s opened no session with cipher suite %d", b.Address, b.CipherSuite).
			Try("set the node's cipher_suite to one that the BMC offers, often 3 or 17; or its sessions may all be in use")
	case strings.Contains(text, "rakp"), strings.Contains(text, "SetSessionPrivilegeLevel"):
		return fleet.Refuse(fleet.Forbidden, "the BMC at %s did not accept the user and password", b.Address).Try("check both, and that the user is an administrator of the BMC")
	}
	return b.silence()
}

// refusal returns nil unless the BMC answered, and said no.
func (b bmc) refusal(err error) error {
	var answer *types.ResponseError
	if !errors.As(err, &answer) {
		return nil
	}
	return fleet.Refuse(fleet.Unavailable, "the BMC at %s refused the request, with completion code %#02x", b.Address, uint8(answer.CompletionCode())).
		Try("see the BMC's event log, or reset the BMC")
}

func (b bmc) silence() error {
	return fleet.Refuse(fleet.Unavailable, "the BMC at %s does not answer", b.Address).
		Try("check its address, that it has IPMI over LAN enabled, and that the runner can reach its UDP port %d", b.port)
}
