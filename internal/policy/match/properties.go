package match

import (
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// The properties that have a meaning, by Ironic's names.
const (
	CPUs     = "cpus"
	MemoryMB = "memory_mb"
	LocalGB  = "local_gb"
	CPUArch  = "cpu_arch"
)

// Properties returns what an admin has said of a node, over what its agent reports. It is never nil.
func Properties(n *fleet.Node) map[string]string {
	all := make(map[string]string)
	for _, name := range []string{CPUs, MemoryMB, CPUArch} {
		if value := property(n, name); value != "" {
			all[name] = value
		}
	}
	maps.Copy(all, n.Inventory.Properties)
	return all
}

func property(n *fleet.Node, name string) string {
	if value, set := n.Inventory.Properties[name]; set {
		return value
	}
	switch name {
	case CPUArch:
		return architecture(n.Facts.Platform)
	case "class", "resource_class":
		return n.ResourceClass
	}
	if amount, known := size(n, name); known {
		return decimal(amount)
	}
	return label(n, name)
}

// size returns a property that is a number.
func size(n *fleet.Node, name string) (amount float64, known bool) {
	if text, set := n.Inventory.Properties[name]; set {
		return number(text)
	}
	switch name {
	case CPUs:
		amount = cores(n.Facts.Capacity.CPU)
	case MemoryMB:
		amount = math.Floor(mebibytes(n.Facts.Capacity.Memory))
	}
	return amount, amount > 0
}

// architecture names a platform's processor as uname does, which is what flavors ask for.
func architecture(platform string) string {
	_, name, _ := strings.Cut(platform, "/")
	switch name {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	case "386":
		return "i686"
	}
	return name
}

func cores(c fleet.CPU) float64       { return float64(c) / float64(fleet.Core) }
func mebibytes(b fleet.Bytes) float64 { return float64(b) / float64(fleet.MiB) }
func decimal(x float64) string        { return strconv.FormatFloat(x, 'f', -1, 64) }

func number(text string) (float64, bool) {
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)
}
