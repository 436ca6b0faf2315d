package fleet

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Resources are an amount of CPU, memory and devices: asked for, in use, or there.
type Resources struct {
	CPU     CPU    `json:"cpu,omitempty"`
	Memory  Bytes  `json:"memory,omitempty"`
	Devices Counts `json:"devices,omitempty"`
}

// Add returns the sum of r and o.
func (r Resources) Add(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.Memory + o.Memory, r.Devices.merge(o.Devices, func(a, b int) int { return a + b })}
}

// Sub returns r less o.
func (r Resources) Sub(o Resources) Resources {
	return Resources{r.CPU - o.CPU, r.Memory - o.Memory, r.Devices.merge(o.Devices, func(a, b int) int { return a - b })}
}

// Max returns the larger of r's and o's, of each resource.
func (r Resources) Max(o Resources) Resources {
	return Resources{max(r.CPU, o.CPU), max(r.Memory, o.Memory), r.Devices.merge(o.Devices, func(a, b int) int { return max(a, b) })}
}

// Within reports whether a request for r can be met from room. What is not
// asked for never stands in the way, even on a node that is overcommitted.
func (r Resources) Within(room Resources) bool {
	return r.CPU <= max(room.CPU, 0) && r.Memory <= max(room.Memory, 0) && r.Devices.within(room.Devices)
}

func (r Resources) String() string {
	var parts []string
	if r.CPU > 0 {
		parts = append(parts, r.CPU.String()+" CPU")
	}
	if r.Memory > 0 {
		parts = append(parts, r.Memory.String()+" of memory")
	}
	for name, amount := range r.Devices.All {
		parts = append(parts, fmt.Sprint(amount, " ", name))
	}
	return strings.Join(parts, " and ")
}

// CPU counts thousandths of a core.
type CPU int64

// Core is one whole CPU.
const Core CPU = 1000

func (c CPU) String() string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(int64(c), int64(Core)).FloatString(3), "0"), ".")
}

// ParseCPU reads cores, as "2" or "0.5", or thousandths, as "500m".
func ParseCPU(s string) (CPU, error) {
	n, err := parseAmount(s, func(unit string) (int64, bool) {
		scale, ok := map[string]int64{"": int64(Core), "m": 1}[unit]
		return scale, ok
	})
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of CPUs: %w", s, err)
	}
	return CPU(n), nil
}

// Bytes is an amount of memory or output.
type Bytes int64

// The binary units.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

// Exact writes a size that reads back the same, or nothing for none.
func (b Bytes) Exact() string {
	switch back, _ := ParseBytes(b.String()); {
	case b == 0:
		return ""
	case back == b:
		return b.String()
	case b%MiB == 0:
		return strconv.FormatInt(int64(b/MiB), 10) + "Mi"
	}
	return strconv.FormatInt(int64(b), 10)
}

// String writes b in the largest binary unit that it fills, to one decimal place.
func (b Bytes) String() string {
	for i, unit := range []Bytes{PiB, TiB, GiB, MiB, KiB} {
		if b >= unit {
			return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(b)/float64(unit)), ".0") + "PTGMK"[i:i+1] + "i"
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// ParseBytes reads a size as Kubernetes writes it, "64Mi" or "1.5G", with or
// without a final B.
func ParseBytes(s string) (Bytes, error) {
	n, err := parseAmount(s, byteUnit)
	if err != nil {
		return 0, fmt.Errorf("%q is not a size: %w", s, err)
	}
	return Bytes(n), nil
}

func byteUnit(unit string) (int64, bool) {
	// To Kubernetes "64m" is 64 thousandths of a byte, and to Docker 64 MiB.
	if unit == "m" {
		return 0, false
	}
	unit = strings.TrimSuffix(strings.ToLower(unit), "b")
	if unit == "" {
		return 1, true
	}
	base := int64(1000)
	if prefix, binary := strings.CutSuffix(unit, "i"); binary {
		unit, base = prefix, 1024
	}
	power := strings.Index("kmgtp", unit)
	if power < 0 || len(unit) != 1 {
		return 0, false
	}
	scale := base
	for range power {
		scale *= base
	}
	return scale, true
}

// maxAmount leaves room to add up a node's requests without overflow.
const maxAmount = 1 << 56

var amountSyntax = regexp.MustCompile(`^(-?)(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}) ?([A-Za-z]*)$`)

// parseAmount reads a decimal number and a unit exactly, and rounds up.
func parseAmount(s string, scaleOf func(unit string) (int64, bool)) (int64, error) {
	m := amountSyntax.FindStringSubmatch(strings.TrimSpace(s))
	if m == nil {
		return 0, errors.New("it must be a number, with or without a unit")
	}
	scale, ok := scaleOf(m[3])
	if !ok {
		return 0, fmt.Errorf("unknown unit %q", m[3])
	}
	if m[1] != "" {
		return 0, errors.New("it is negative")
	}
	amount, _ := new(big.Rat).SetString(m[2])
	amount.Mul(amount, new(big.Rat).SetInt64(scale))
	whole, rest := new(big.Int).QuoRem(amount.Num(), amount.Denom(), new(big.Int))
	if !whole.IsInt64() || whole.Int64() >= maxAmount-int64(rest.Sign()) {
		return 0, errors.New("it is too large")
	}
	return whole.Int64() + int64(rest.Sign()), nil
}

const (
	day = 24 * time.Hour
	// maxDuration keeps a time plus a duration within what can be stored.
	maxDuration = 100 * 365 * day
)

var leadingDays = regexp.MustCompile(`^(\d+)d(.*)$`)

// ParseDuration reads a length of time, as "90s", "1h30m" or "7d".
func ParseDuration(s string) (time.Duration, error) {
	rest, total := strings.TrimSpace(s), time.Duration(0)
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ := strconv.Atoi(m[1])
		total, rest = min(time.Duration(days), maxDuration/day+1)*day, m[2]
		if rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(rest)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration: it must be a number with a unit: ms, s, m, h or d", s)
	case d < 0:
		return 0, fmt.Errorf("%q is not a duration: it is negative", s)
	case d > maxDuration-total:
		return 0, fmt.Errorf("%q is not a duration: it is more than 100 years", s)
	}
	return total + d, nil
}

// FormatDuration writes d as ParseDuration reads it, without idle zeros.
func FormatDuration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
