package fleet

import (
	"strings"
	"testing"
)

func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{"64Mi", "1.5G", "500m", ".5", "63.9PiB", "-1", "2 kb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseBytes(text); err == nil && size != 0 {
			if back, err := ParseBytes(size.Exact()); size < 0 || back != size {
				t.Errorf("%d bytes are written as %q, and read back as %d: %v", size, size.Exact(), back, err)
			}
		}
		if cpu, err := ParseCPU(text); err == nil {
			if back, err := ParseCPU(cpu.String()); cpu < 0 || back != cpu {
				t.Errorf("%d thousandths are written as %q, and read back as %d: %v", cpu, cpu, back, err)
			}
		}
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90s", "7d", "1d2h30m", "36500d", "1.5us", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			if back, err := ParseDuration(FormatDuration(d)); d < 0 || d > maxDuration || back != d {
				t.Errorf("%d is written as %q, and read back as %d: %v", d, FormatDuration(d), back, err)
			}
		}
	})
}

func FuzzDevices(f *testing.F) {
	f.Add("gpu=2\nfpga=a,b\nusb=/dev/bus:1,")
	f.Fuzz(func(t *testing.T, text string) {
		devices, err := ParseDevices(strings.Split(text, "\n"))
		if err != nil {
			return
		}
		counts, total := CountDevices(devices.List()), 0
		for name, amount := range counts.All {
			if total += amount; amount > MaxDevices || CheckResource(name) != nil {
				t.Errorf("%d of %q were accepted", amount, name)
			}
		}
		if total != len(devices.List()) || CountsOf(counts.Map()) != counts {
			t.Errorf("%q are counted as %q", devices, counts)
		}
	})
}

func FuzzSecretName(f *testing.F) {
	f.Add("alice/9db.password")
	f.Add("token")
	f.Fuzz(func(t *testing.T, text string) {
		name := SecretNamed(text, "me")
		if name.Check() == nil && (SecretNamed(name.As("me"), "me") != name || strings.ContainsAny(name.Name, "/\x00") || strings.ContainsAny(name.Variable(), "=-. ")) {
			t.Errorf("%q was accepted, with the variable %q", name, name.Variable())
		}
	})
}
