package control

import "sync"

// The topics that the writer publishes itself. Kinds of work add their own.
const (
	TopicCommits  = "commits"
	TopicEvents   = "events"
	TopicNodes    = "nodes"
	TopicRestore  = "restore"
	TopicSettings = "settings"
)

// Watch returns a channel that holds a value after any commit that publishes
// the topic. Watch first and read second, and no change is missed.
func (w *Writer) Watch(topic string) (changed <-chan struct{}, stop func()) {
	t := &w.topics
	ch := make(chan struct{}, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watchers == nil {
		t.watchers = make(map[string]map[chan struct{}]struct{})
	}
	if t.watchers[topic] == nil {
		t.watchers[topic] = make(map[chan struct{}]struct{})
	}
	t.watchers[topic][ch] = struct{}{}
	return ch, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.watchers[topic], ch)
		if len(t.watchers[topic]) == 0 {
			delete(t.watchers, topic)
		}
	}
}

type topics struct {
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]struct{}
}

func (t *topics) publish(names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		for ch := range t.watchers[name] {
			select {
			case ch <- struct{}{}:
			default:
			}
		}
	}
}
