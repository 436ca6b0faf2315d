package fleet

import "time"

// PodChecks say when a pod that has not started is given up. The keys are Armada's.
type PodChecks struct {
	Pending PendingChecks `json:"pendingPodChecks"`
	Failed  FailedChecks  `json:"failedPodChecks"`
}

// PendingChecks judge a pod that is waiting to start.
type PendingChecks struct {
	DeadlineForUpdates        time.Duration  `json:"deadlineForUpdates"`
	DeadlineForNodeAssignment time.Duration  `json:"deadlineForNodeAssignment"`
	DeadlineForInitContainers time.Duration  `json:"deadlineForInitContainers"` // 0 for none
	Events                    []EventCheck   `json:"events"`
	ContainerStatuses         []WaitingCheck `json:"containerStatuses"`
}

// An EventCheck matches an event of a pending pod.
type EventCheck struct {
	Name        string        `json:"name"`
	Regexp      string        `json:"regexp"`
	Inverse     bool          `json:"inverse"`
	Type        string        `json:"type"`
	GracePeriod time.Duration `json:"gracePeriod"`
	Action      string        `json:"action"`
}

// A WaitingCheck matches the reason for which a container waits.
type WaitingCheck struct {
	Name         string        `json:"name"`
	State        string        `json:"state"`
	ReasonRegexp string        `json:"reasonRegexp"`
	Inverse      bool          `json:"inverse"`
	GracePeriod  time.Duration `json:"gracePeriod"`
	Action       string        `json:"action"`
}

// FailedChecks pick out the failed pods whose runs go back to the queue.
type FailedChecks struct {
	Events            []FailedEventCheck     `json:"events"`
	PodStatuses       []FailedStatusCheck    `json:"podStatuses"`
	ContainerStatuses []FailedContainerCheck `json:"containerStatuses"`
}

// A FailedEventCheck matches an event of a pod that never started.
type FailedEventCheck struct {
	Regexp string `json:"regexp"`
	Reason string `json:"reason"`
	Type   string `json:"type"`
}

// A FailedStatusCheck matches the status of a pod that never started.
type FailedStatusCheck struct {
	Regexp string `json:"regexp"`
	Reason string `json:"reason"`
}

// A FailedContainerCheck matches a failed container.
type FailedContainerCheck struct {
	ContainerNameRegexp string `json:"containerNameRegexp"`
	MessageRegexp       string `json:"messageRegexp"`
}
