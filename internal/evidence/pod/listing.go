package pod

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// A Listing gathers pods and events from any number of files, in any order.
// Its zero value is empty and ready.
type Listing struct {
	pods      []podObject
	index     map[metadata]int            // into pods
	events    map[string][]fleet.PodEvent // by their pod's identity
	objects   int                         // of every kind but lists
	lastEvent time.Time
}

const useKubectl = "give it the output of: kubectl get pods,events -o json"

// Read adds the objects of one file, and ignores those that are neither pods
// nor their events. Of a pod that is read twice, the later state counts.
func (l *Listing) Read(name string, data []byte) error {
	if l.index == nil {
		l.index, l.events = make(map[metadata]int), make(map[string][]fleet.PodEvent)
	}
	documents, err := textfile.Parse(name, data)
	if err != nil {
		return diagnose(name, data, err)
	}
	if len(documents) == 0 {
		return textfile.Mistake{File: name, Cause: "it is empty", Remedy: "check that kubectl succeeded, and " + useKubectl}
	}
	for _, document := range documents {
		if err := l.add(document, "", 0); err != nil {
			return diagnose(name, data, textfile.Mistake{File: name, Cause: err.Error(), Remedy: useKubectl})
		}
	}
	return nil
}

// Pods returns the pods in the order in which they were read. An empty list is
// an answer, but objects with no pod among them come from the wrong question.
func (l *Listing) Pods() ([]Pod, error) {
	if len(l.pods) == 0 && l.objects > 0 {
		return nil, fleet.Refuse(fleet.Invalid, "the input has no pods, only other objects").Try("%s, with -A for all namespaces", useKubectl)
	}
	pods := make([]Pod, len(l.pods))
	for i, o := range l.pods {
		pods[i] = o.pod(l.events[o.Metadata.identity()])
	}
	return pods, nil
}

// Latest is the last moment at which the listing shows anything to have
// happened, so it was taken no sooner. It is zero if the listing has no times.
func (l *Listing) Latest() time.Time {
	t := l.lastEvent
	for _, o := range l.pods {
		t = latest(t, instant{o.view(nil).Changed()})
	}
	return t
}

// maxNesting allows for lists gathered into a list, as `jq --slurp` does.
const maxNesting = 4

// add reads an object or a list of them. The items of a PodList or an
// EventList state no kind of their own, so theirs is implied.
func (l *Listing) add(v textfile.Value, implied string, depth int) error {
	var head struct {
		Kind  string         `json:"kind"  yaml:"kind"`
		Items textfile.Value `json:"items" yaml:"items"`
	}
	if v.IsList() {
		head.Kind, head.Items = "List", v
	} else if v.Decode(&head) != nil {
		return errors.New("it holds something other than Kubernetes objects")
	}

	kind := cmp.Or(head.Kind, implied)
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList {
		var items []textfile.Value
		if head.Items.Decode(&items) != nil || depth == maxNesting {
			return fmt.Errorf("the items of a %s must be a list of objects", kind)
		}
		for _, item := range items {
			if err := l.add(item, itemKind, depth+1); err != nil {
				return err
			}
		}
		return nil
	}

	l.objects++
	switch strings.ToLower(kind) {
	case "":
		return errors.New("an object has no kind: this is not kubectl's output, or it was cut short")
	case "pod":
		return l.addPod(v)
	case "event":
		return l.addEvent(v)
	}
	return nil
}

func (l *Listing) addPod(v textfile.Value) error {
	var o podObject
	if err := v.Decode(&o); err != nil {
		return fmt.Errorf("pod %s: %w", o.Metadata.fullName(), err)
	}
	if err := o.check(); err != nil {
		return err
	}
	if i, seen := l.index[o.Metadata.metadata]; seen {
		l.pods[i] = o
		return nil
	}
	l.index[o.Metadata.metadata] = len(l.pods)
	l.pods = append(l.pods, o)
	return nil
}

func (l *Listing) addEvent(v textfile.Value) error {
	var o eventObject
	if err := v.Decode(&o); err != nil {
		return fmt.Errorf("an event: %w", err)
	}
	l.lastEvent = latest(l.lastEvent, o.Time, o.Series.Last, o.Last, o.DeprecatedLast)
	if about := cmp.Or(o.InvolvedObject, o.Regarding); about.Kind == "Pod" {
		id := metadata{about.Namespace, about.Name, about.UID}.identity()
		l.events[id] = append(l.events[id], fleet.PodEvent{Type: o.Type, Reason: o.Reason, Message: cmp.Or(o.Message, o.Note)})
	}
	return nil
}

// otherOutput recognises, by their beginnings, the other things that kubectl prints.
var otherOutput = []struct {
	start func() *regexp.Regexp
	cause string
}{
	{lazy.Regexp(`^(NAMESPACE|NAME|LAST SEEN)\s\s`), "this is kubectl's table, which leaves out why pods failed"},
	{lazy.Regexp(`^Name:\s`), "this is the output of kubectl describe, which is not meant for programs"},
	{lazy.Regexp(`^(error: |Error from server|No resources found|The connection to the server|Unable to connect)`), "this is a message from kubectl, not a list of pods"},
}

// diagnose returns a more telling error than err for a file that is plainly something else.
func diagnose(name string, data []byte, err error) error {
	text, _ := textfile.Text(name, data)
	for _, other := range otherOutput {
		if other.start().Match(bytes.TrimSpace(text)) {
			return textfile.Mistake{File: name, Cause: other.cause, Remedy: useKubectl}
		}
	}
	return err
}
