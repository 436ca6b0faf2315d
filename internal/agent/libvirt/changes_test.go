package libvirt

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestANewConnectionIsLookedAtWithoutEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, changes := make(chan golibvirt.DomainEventLifecycleMsg), make(chan struct{}, 1)
		began := time.Now()
		go tellChanges(events, changes)
		time.AfterFunc(time.Hour, func() {
			events <- golibvirt.DomainEventLifecycleMsg{}
			close(events)
		})
		var seconds []int
		for range changes {
			seconds = append(seconds, int(time.Since(began).Seconds()))
		}
		if want := []int{1, 3, 7, 15, 31, 63, 127, 3600}; !slices.Equal(seconds, want) {
			t.Errorf("changes were told after %v seconds, want %v", seconds, want)
		}
	})
}

func TestThePowerStateOfADomainWithNoProcess(t *testing.T) {
	for _, tt := range []struct {
		reason golibvirt.DomainShutoffReason
		saved  bool
		want   fleet.PowerState
	}{
		{golibvirt.DomainShutoffUnknown, false, fleet.PowerShutdown},
		{golibvirt.DomainShutoffShutdown, false, fleet.PowerShutdown},
		{golibvirt.DomainShutoffDestroyed, false, fleet.PowerShutdown},
		{golibvirt.DomainShutoffCrashed, false, fleet.PowerCrashed},
		{golibvirt.DomainShutoffDaemon, false, fleet.PowerCrashed},
		{golibvirt.DomainShutoffSaved, true, fleet.PowerSuspended},
		{golibvirt.DomainShutoffUnknown, true, fleet.PowerSuspended},
	} {
		if got := shutOff(tt.reason, tt.saved); got != tt.want {
			t.Errorf("shutOff(%d, %t) = %s, want %s", tt.reason, tt.saved, got, tt.want)
		}
	}
}
