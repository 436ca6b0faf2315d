package libvirt

import (
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
)

// A restarted libvirt answers before it has attached to its guests again, and sends no event for one that it
// loses meanwhile. So a new connection is also looked at unasked, after pauses that double from first to last.
const firstLook, lastLook = time.Second, 2 * time.Minute

// tellChanges says whenever a domain may have changed, and closes changes when the events end.
func tellChanges(events <-chan golibvirt.DomainEventLifecycleMsg, changes chan<- struct{}) {
	defer close(changes)
	pause := firstLook
	look := time.NewTimer(pause)
	defer look.Stop()
	for {
		select {
		case _, open := <-events:
			if !open {
				return
			}
		case <-look.C:
			if pause *= 2; pause <= lastLook {
				look.Reset(pause)
			}
		}
		select {
		case changes <- struct{}{}:
		default:
		}
	}
}
