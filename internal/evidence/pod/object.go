package pod

// These are the few fields of Kubernetes' objects that say why a pod failed, or how long it has waited.

type metadata struct {
	Namespace string `json:"namespace" yaml:"namespace"`
	Name      string `json:"name"      yaml:"name"`
	UID       string `json:"uid"       yaml:"uid"`
}

type podObject struct {
	Metadata podMetadata `json:"metadata" yaml:"metadata"`
	Spec     podSpec     `json:"spec"     yaml:"spec"`
	Status   podStatus   `json:"status"   yaml:"status"`
}

type podMetadata struct {
	metadata `yaml:",inline"`
	Created  instant `json:"creationTimestamp" yaml:"creationTimestamp"`
}

type podSpec struct {
	NodeName       string          `json:"nodeName"       yaml:"nodeName"`
	InitContainers []containerSpec `json:"initContainers" yaml:"initContainers"`
}

type containerSpec struct {
	Name          string `json:"name"          yaml:"name"`
	RestartPolicy string `json:"restartPolicy" yaml:"restartPolicy"`
}

type podStatus struct {
	Phase          string            `json:"phase"                 yaml:"phase"`
	Reason         string            `json:"reason"                yaml:"reason"`
	Message        string            `json:"message"               yaml:"message"`
	Conditions     []condition       `json:"conditions"            yaml:"conditions"`
	Containers     []containerStatus `json:"containerStatuses"     yaml:"containerStatuses"`
	InitContainers []containerStatus `json:"initContainerStatuses" yaml:"initContainerStatuses"`
}

type condition struct {
	Type    string `json:"type"    yaml:"type"`
	Reason  string `json:"reason"  yaml:"reason"`
	Message string `json:"message" yaml:"message"`

	Transitioned instant `json:"lastTransitionTime" yaml:"lastTransitionTime"`
}

type containerStatus struct {
	Name      string         `json:"name"         yaml:"name"`
	Restarts  int            `json:"restartCount" yaml:"restartCount"`
	State     containerState `json:"state"        yaml:"state"`
	LastState containerState `json:"lastState"    yaml:"lastState"`
}

// A containerState has at most one field set.
type containerState struct {
	Waiting    *stateDetail `json:"waiting"    yaml:"waiting"`
	Running    *stateDetail `json:"running"    yaml:"running"`
	Terminated *stateDetail `json:"terminated" yaml:"terminated"`
}

type stateDetail struct {
	ExitCode int    `json:"exitCode" yaml:"exitCode"`
	Reason   string `json:"reason"   yaml:"reason"`
	Message  string `json:"message"  yaml:"message"`

	Started  instant `json:"startedAt"  yaml:"startedAt"`
	Finished instant `json:"finishedAt" yaml:"finishedAt"`
}

// An eventObject is an event of either API.
type eventObject struct {
	Type   string `json:"type"   yaml:"type"`
	Reason string `json:"reason" yaml:"reason"`

	Time   instant `json:"eventTime" yaml:"eventTime"`
	Series struct {
		Last instant `json:"lastObservedTime" yaml:"lastObservedTime"`
	} `json:"series" yaml:"series"`

	// In v1.
	InvolvedObject reference `json:"involvedObject" yaml:"involvedObject"`
	Message        string    `json:"message"        yaml:"message"`
	Last           instant   `json:"lastTimestamp"  yaml:"lastTimestamp"`

	// In events.k8s.io.
	Regarding reference `json:"regarding" yaml:"regarding"`
	Note      string    `json:"note"      yaml:"note"`

	DeprecatedLast instant `json:"deprecatedLastTimestamp" yaml:"deprecatedLastTimestamp"`
}

type reference struct {
	Kind      string `json:"kind"      yaml:"kind"`
	Namespace string `json:"namespace" yaml:"namespace"`
	Name      string `json:"name"      yaml:"name"`
	UID       string `json:"uid"       yaml:"uid"`
}
