package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseDevices(t *testing.T) {
	for declared, want := range map[string]Devices{
		"gpu=2 fpga=/dev/a,/dev/b": "gpu=0 gpu=1 fpga=/dev/a fpga=/dev/b", "gpu=3,": "gpu=3", "gpu=2,3": "gpu=2 gpu=3", "gpu=0": "",
		"gpu": "refused", "gpu=-1": "refused", "gpu=1,1": "refused", "gpu=1 gpu=2": "refused", "gpu=9999999": "refused", "cpu=2": "refused", "GPU=2": "refused",
	} {
		got, err := ParseDevices(strings.Fields(declared))
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s: %q, want %q", declared, got, want)
		}
	}
}

func TestCountsAndTheirVariables(t *testing.T) {
	node, one := Resources{Devices: "fpga=1,gpu=2"}, Resources{Devices: "gpu=1"}
	if left := node.Sub(one).Sub(one); left.Devices != "fpga=1" || one.Within(left) || !one.Within(node) || left.Add(one).Add(one) != node {
		t.Errorf("what is left is %v", left)
	}
	const devices = "gpu=0 gpu=1 a.b/c=x"
	if got := fmt.Sprint(DeviceEnv(devices, nil), DeviceEnv(devices, Devices(devices).List())); got != "[CUDA_VISIBLE_DEVICES=] [OSTLER_DEVICES_A_B_C=x CUDA_VISIBLE_DEVICES=0,1 OSTLER_DEVICES_GPU=0,1]" {
		t.Error(got)
	}
}
