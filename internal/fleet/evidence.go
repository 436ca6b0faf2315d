package fleet

import (
	"fmt"
	"strings"
)

// The reasons that rules can name. They are Kubernetes' words, so that one
// rule serves processes and pods alike.
const (
	ReasonOOMKilled        = "OOMKilled"        // of a container
	ReasonError            = "Error"            // of a container
	ReasonStartError       = "StartError"       // of a container whose command could not be executed
	ReasonEvicted          = "Evicted"          // of a run
	ReasonDeadlineExceeded = "DeadlineExceeded" // of a run
)

// ReasonNodeOutOfMemory is the reason of a run that the kernel killed while it was within its own limit, or had none.
// Kubernetes has no word for that.
const ReasonNodeOutOfMemory = "NodeOutOfMemory"

// ExitKilled is the exit code of a container that SIGKILL ended.
const ExitKilled = 137

// MainContainer is the name of a process's only container.
const MainContainer = "main"

// Evidence is what is known of an ended run, in the shape of a pod's status.
type Evidence struct {
	// Containers are those that have ended: regular ones first, then init containers.
	Containers []Container `json:"containers,omitempty"`
	Reason     string      `json:"reason,omitempty"`
	Message    string      `json:"message,omitempty"`
	Events     []PodEvent  `json:"events,omitempty"`
	// Output is the tail of what the run printed. It need not be text.
	Output []byte `json:"output,omitempty"`
}

// A Container is one ended container of a run.
type Container struct {
	Name     string `json:"name"`
	ExitCode int    `json:"exit_code"`        // 128+n after signal n
	Signal   string `json:"signal,omitempty"` // as "SIGSEGV", when a signal is known to have ended it
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"` // its termination message
}

// Failed reports whether the container counts as failed.
func (c Container) Failed() bool { return c.ExitCode != 0 }

// A PodEvent is something that Kubernetes recorded about a run's pod.
type PodEvent struct {
	Type    string `json:"type"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// ErrorMessage is the pod error message: the run's own message if it has one,
// or else a line for each failed container. Rules match it to the letter.
func (e Evidence) ErrorMessage() string {
	if e.Message != "" {
		return e.Message
	}
	var b strings.Builder
	for _, c := range e.Containers {
		if c.Failed() {
			fmt.Fprintf(&b, "Container %s failed with exit code %d because %s: %s\n", c.Name, c.ExitCode, c.Reason, c.Message)
		}
	}
	return b.String()
}

// PlainMessage tells a person why a process failed. ErrorMessage says the same to rules, in the words for a pod.
func (e Evidence) PlainMessage() string {
	c, _ := e.Decisive()
	if e.Message != "" || !c.Failed() {
		return e.Message
	}
	var text string
	switch {
	case c.Reason == ReasonStartError:
		text = "could not be started"
	case c.Reason == ReasonOOMKilled:
		text = "was killed for going over its memory limit"
	case c.Signal != "":
		text = fmt.Sprintf("was killed by %s (exit code %d)", c.Signal, c.ExitCode)
	default:
		text = fmt.Sprintf("exited with code %d", c.ExitCode)
	}
	if own := strings.TrimSpace(c.Message); own != "" {
		return text + ": " + own
	}
	return text
}

// Decisive returns the container whose exit stands for the run's: the first
// that failed, or else the first.
func (e Evidence) Decisive() (Container, bool) {
	for _, c := range e.Containers {
		if c.Failed() {
			return c, true
		}
	}
	if len(e.Containers) == 0 {
		return Container{}, false
	}
	return e.Containers[0], true
}
