package link

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSplitOrdersDoTheSame(t *testing.T) {
	for _, starts := range []int{0, maxStarts, maxStarts + 1, 1024} {
		whole := Orders{Settings: &Settings{}, Ack: []Ack{{Run: "a"}}, Stop: []Stop{{Run: "s"}}}
		for i := range starts {
			whole.Start = append(whole.Start, Assignment{Run: strconv.Itoa(i)})
		}
		parts := whole.Split()
		joined := Orders{Settings: parts[0].Settings, Ack: parts[0].Ack, Stop: parts[len(parts)-1].Stop}
		for _, part := range parts {
			if joined.Start = append(joined.Start, part.Start...); len(part.Start) > maxStarts {
				t.Errorf("a part has %d starts", len(part.Start))
			}
		}
		if diff := cmp.Diff(whole, joined); diff != "" {
			t.Errorf("%d starts (-want +got):\n%s", starts, diff)
		}
	}
}
