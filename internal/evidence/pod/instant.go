package pod

import (
	"bytes"
	"time"

	"go.yaml.in/yaml/v4"
)

// An instant is one of Kubernetes' timestamps. One that cannot be read is
// unknown rather than an error, since a failure can be explained without it.
type instant struct{ at time.Time }

func (i *instant) UnmarshalJSON(text []byte) error {
	i.read(string(bytes.Trim(text, `"`)))
	return nil
}

func (i *instant) UnmarshalYAML(node *yaml.Node) error {
	i.read(node.Value)
	return nil
}

func (i *instant) read(text string) {
	// The second form is how PyYAML writes a timestamp back.
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
		// A container that could not start is said to have started at the epoch.
		if t, err := time.Parse(layout, text); err == nil && t.Unix() > 0 {
			i.at = t.UTC()
			return
		}
	}
}

func latest(t time.Time, others ...instant) time.Time {
	for _, other := range others {
		if other.at.After(t) {
			t = other.at
		}
	}
	return t
}
