package faults

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// A fault is one that is to be injected.
type fault struct {
	kind string
	// node is the agent, for a kind that has one. Which server leads cannot be known ahead, so server counts on from the leader.
	node   string
	server int
	// It begins so long into its episode, and then so many messages with some text into the database's traffic.
	delay, length time.Duration
	messages      int
	text          string
	skew          time.Duration
	reset         bool // of a partition: its connections do not survive
}

// An episode is faults that overlap.
type episode struct {
	faults []fault
	// hurried is set if the next one does not wait for the site to recover.
	hurried bool
}

// schedule deals faults from one shuffled deck of the kinds after another, so that each comes as often. With n of 0 it deals one deck.
func schedule(seed uint64, n int, deck []kind) (episodes []episode) {
	r := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(r.Int64N(int64(most-least)+1))).Round(time.Millisecond)
	}
	if n == 0 {
		n = len(deck)
	}
	var hand []kind
	for len(hand) < n {
		for _, i := range r.Perm(len(deck)) {
			hand = append(hand, deck[i])
		}
	}
	for hand = hand[:n]; len(hand) > 0; {
		e := episode{hurried: r.IntN(4) == 0}
		size := min(1+r.IntN(4), len(hand))
		for _, k := range hand[:size] {
			f := fault{
				kind: k.name, node: agents[r.IntN(len(agents))], delay: between(0, 1500*time.Millisecond), length: between(k.least, k.most),
				skew: between(k.skew/3, k.skew), reset: r.IntN(3) == 0, messages: 1 + r.IntN(100),
			}
			if r.IntN(2) == 0 {
				f.node = hosts[r.IntN(len(hosts))] // they always have work to lose
			}
			if r.IntN(2) == 0 {
				f.messages, f.text = 1, "COMMIT\x00" // the commit is on disk, and its server does not know
			}
			if r.IntN(5) == 0 {
				f.server = 1 + r.IntN(2)
			}
			e.faults = append(e.faults, f)
		}
		episodes, hand = append(episodes, e), hand[size:]
	}
	return episodes
}

func TestASeedGivesOneScheduleWithEveryKind(t *testing.T) {
	for seed := range uint64(20) {
		var dealt []string
		episodes := schedule(seed, 0, kinds)
		for _, e := range episodes {
			for _, f := range e.faults {
				dealt = append(dealt, f.kind)
			}
		}
		if len(dealt) != len(kinds) || slices.ContainsFunc(kinds, func(k kind) bool { return !slices.Contains(dealt, k.name) }) {
			t.Errorf("seed %d deals %q", seed, dealt)
		}
		if !reflect.DeepEqual(episodes, schedule(seed, 0, kinds)) || reflect.DeepEqual(episodes, schedule(seed+1, 0, kinds)) {
			t.Errorf("seed %d does not decide the schedule", seed)
		}
	}
}
