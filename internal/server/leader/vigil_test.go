package leader

import (
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/store"
)

func TestVigil(t *testing.T) {
	type look struct {
		at    time.Duration
		lease *store.Lease // nil for one that fails
	}
	other := func(beat int64) *store.Lease { return &store.Lease{Leader: "b", Holder: "b1", Beat: beat} }
	for name, tt := range map[string]struct {
		looks  []look
		hasLed bool
		claims bool
		leader string
	}{
		"nobody holds it":                         {looks: []look{{0, &store.Lease{Beat: 7}}}, claims: true},
		"one look does not show a live leader":    {looks: []look{{0, other(1)}}},
		"a renewal does":                          {looks: []look{{0, other(1)}, {time.Second, other(2)}}, leader: "b"},
		"nobody is sent to one that is overdue":   {looks: []look{{0, other(1)}, {time.Second, other(2)}, {time.Second + overdue, other(2)}}},
		"a lease counts from its last renewal":    {looks: []look{{0, other(1)}, {time.Second, other(2)}, {Life, other(2)}}},
		"and then runs out":                       {looks: []look{{0, other(1)}, {Life, other(1)}}, claims: true},
		"a standby that was frozen looks afresh":  {looks: []look{{0, other(1)}, {time.Hour, other(3600)}}, leader: "b"},
		"an outage starts the count again":        {looks: []look{{0, other(1)}, {time.Second, nil}, {time.Hour, other(1)}}},
		"nothing is claimed unseen":               {looks: []look{{0, &store.Lease{}}, {time.Second, nil}}},
		"its own that lapsed is taken again":      {looks: []look{{0, &store.Lease{Leader: "a", Holder: "a2"}}}, hasLed: true, claims: true},
		"so is that of its last start":            {looks: []look{{0, &store.Lease{Leader: "a", Holder: "a1"}}}, claims: true},
		"but not that of a clone which ousted it": {looks: []look{{0, &store.Lease{Leader: "a", Holder: "a3"}}}, hasLed: true},
	} {
		v, now := vigil{server: "a", holder: "a2", hasLed: tt.hasLed}, time.Time{}
		for _, l := range tt.looks {
			if now = time.Unix(1, 0).Add(l.at); l.lease == nil {
				v.blind()
			} else {
				v.see(*l.lease, now)
			}
		}
		if claims, leader := v.mayClaim(now), v.leader(now); claims != tt.claims || leader != tt.leader {
			t.Errorf("%s: it claims: %v, and the leader is %q", name, claims, leader)
		}
	}
}
