package config

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// VMs says how virtual machines are run.
type VMs struct {
	// Settle has recovery follow the table, rather than finish the operation.
	Settle       bool
	Accelerator  string
	CPURatio     float64
	StopAfter    time.Duration
	StepTimeout  time.Duration
	ReclaimAfter time.Duration
	Network      Network
}

// A Network is the bridge that VMs are on, and their addresses. With no Bridge they have no network.
type Network struct {
	Bridge      string
	Subnet      netip.Prefix
	First, Last netip.Addr
	Gateway     netip.Addr
	DNS         []string
}

type vmSection struct {
	Accelerator  string        `json:"accelerator"`
	CPURatio     float64       `json:"cpuRatio"`
	StopAfter    time.Duration `json:"stopAfter"`
	StepTimeout  time.Duration `json:"stepTimeout"`
	ReclaimAfter time.Duration `json:"reclaimAfter"`
	Network      struct {
		Bridge  string   `json:"bridge"`
		Subnet  string   `json:"subnet"`
		First   string   `json:"first"`
		Last    string   `json:"last"`
		Gateway string   `json:"gateway"`
		DNS     []string `json:"dns"`
	} `json:"network"`
}

// The values of recovery.
const resume, settle = "resume", "settle"

func (file *siteFile) checkVMs(w *walker) VMs {
	in := file.VMs
	if file.Recovery != resume && file.Recovery != settle {
		w.problem("recovery", fmt.Sprintf("recovery must be %s or %s, not %.80q", resume, settle, file.Recovery),
			"resume finishes an interrupted operation on a VM, and settle gives it up and follows the recovery table")
	}
	if !slices.Contains([]string{"auto", "kvm", "qemu"}, in.Accelerator) {
		w.problem("vms.accelerator", fmt.Sprintf("vms.accelerator must be auto, kvm or qemu, not %.80q", in.Accelerator), "auto takes KVM where the processor has it")
	}
	within(w, "vms.cpuRatio", in.CPURatio, 1, 100)
	within(w, "vms.stopAfter", in.StopAfter, 0, day)
	within(w, "vms.stepTimeout", in.StepTimeout, time.Second, 30*day)
	return VMs{
		Settle: file.Recovery == settle, Accelerator: in.Accelerator, CPURatio: in.CPURatio,
		StopAfter: in.StopAfter, StepTimeout: in.StepTimeout, ReclaimAfter: in.ReclaimAfter, Network: in.checkNetwork(w),
	}
}

var interfaceName = lazy.Regexp(`^[\w.-]{1,15}$`)

func (s vmSection) checkNetwork(w *walker) (n Network) {
	const at field = "vms.network"
	in := s.Network
	if in.Bridge+in.Subnet+in.First+in.Last+in.Gateway == "" && len(in.DNS) == 0 {
		return n
	}
	if n.Bridge = in.Bridge; !interfaceName().MatchString(in.Bridge) {
		w.problem(at.key("bridge"), fmt.Sprintf("%.80q cannot name a bridge", in.Bridge), "name the one that every hypervisor has, as in: bridge: br0")
	}
	subnet, err := netip.ParsePrefix(in.Subnet)
	if err != nil || !subnet.Addr().Is4() || subnet.Bits() > 30 {
		w.problem(at.key("subnet"), fmt.Sprintf("%.80q is not an IPv4 subnet with room for a VM", in.Subnet), "write it as in: subnet: 10.0.0.0/24")
		return n
	}
	n.Subnet = subnet.Masked()
	top := n.Subnet.Addr().As4()
	for bit := n.Subnet.Bits(); bit < 32; bit++ {
		top[bit/8] |= 0x80 >> (bit % 8)
	}
	lowest, highest := n.Subnet.Addr().Next(), netip.AddrFrom4(top).Prev()
	address := func(key, text string, byDefault netip.Addr) netip.Addr {
		a, err := netip.ParseAddr(text)
		if text != "" && (err != nil || a.Less(lowest) || highest.Less(a)) {
			w.problem(at.key(key), fmt.Sprintf("%.80q is not the address of a host in %s", text, n.Subnet), fmt.Sprintf("use one from %s to %s, or leave it out", lowest, highest))
		} else if text != "" {
			return a
		}
		return byDefault
	}
	n.First, n.Last, n.Gateway = address("first", in.First, lowest), address("last", in.Last, highest), address("gateway", in.Gateway, netip.Addr{})
	if n.Last.Less(n.First) {
		w.problem(at.key("last"), "vms.network.last comes before first", "swap them")
	}
	for i, text := range in.DNS {
		if a, err := netip.ParseAddr(text); err != nil || a.Zone() != "" {
			w.problem(at.key("dns").item(i), fmt.Sprintf("%.80q is not an IP address", text), "list the name servers by address")
		}
	}
	n.DNS = in.DNS
	return n
}
