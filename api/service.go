package api

import "time"

// The states of a service.
const (
	ServiceStarting = "starting"
	ServiceRunning  = "running"
	ServiceDegraded = "degraded"
	ServiceStopped  = "stopped"
	ServiceFailed   = "failed"
)

// What a service may be in the midst of.
const (
	ActivityUpdating    = "updating"
	ActivityRollingBack = "rolling-back"
	ActivityRestarting  = "restarting"
	ActivityStopping    = "stopping"
	ActivityDeleting    = "deleting"
)

// The states of an instance.
const (
	InstanceBooting  = "booting"
	InstanceRunning  = "running"
	InstanceStopping = "stopping"
)

// A Service is work that stays up.
type Service struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	User     string `json:"user"`
	State    string `json:"state" doc:"starting, running, degraded, stopped or failed."`
	Activity string `json:"activity,omitempty" doc:"updating, rolling-back, restarting, stopping or deleting."`
	Message  string `json:"message,omitempty" doc:"Why it has failed, or what it is waiting for."`
	Steady   bool   `json:"steady" doc:"It is running with no activity, and every instance is past its start."`
	Revision int    `json:"revision" doc:"Of the spec that is in force."`
	// RolledBack stays until the service is next changed.
	RolledBack string        `json:"rolled_back,omitempty" doc:"Why its latest update was rolled back."`
	Roles      []ServiceRole `json:"roles" nullable:"false"`
	Folders    []DataFolder  `json:"data_folders" nullable:"false" doc:"Every data folder that its instances have had."`
	CreatedAt  time.Time     `json:"created_at"`
}

// A ServiceRole is a role with its instances.
type ServiceRole struct {
	Name      string     `json:"name"`
	Count     int        `json:"count" doc:"How many instances are wanted."`
	Ready     int        `json:"ready"`
	Instances []Instance `json:"instances" nullable:"false"`
	Waiting   []Vacancy  `json:"waiting" nullable:"false"`

	Paused      string    `json:"paused,omitempty" doc:"Why no instance of it is started."`
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// Failures leaves out those that have been laid on a node.
	Failures     FailureCounts            `json:"failures" doc:"The moving averages that count against the role."`
	NodeFailures map[string]FailureCounts `json:"node_failures"`

	Command   []string `json:"command" nullable:"false"`
	Placement string   `json:"placement"`
	Singleton bool     `json:"singleton"`
	OnFailure string   `json:"on_failure"`
}

// FailureCounts are failures, each of which counts for less as it ages.
type FailureCounts struct {
	Start   float64 `json:"start"`
	Running float64 `json:"running"`
}

// An Instance is one live run of a role.
type Instance struct {
	Index       int            `json:"index"`
	Node        string         `json:"node"`
	State       string         `json:"state" doc:"booting, running or stopping."`
	Unreachable bool           `json:"unreachable,omitempty" doc:"Its node does not answer, so this is how it last stood."`
	Outdated    bool           `json:"outdated,omitempty" doc:"An update has yet to replace it."`
	Run         string         `json:"run"`
	Attempt     int            `json:"attempt"`
	PID         int            `json:"pid,omitempty"`
	Host        string         `json:"host"`
	Ports       map[string]int `json:"ports"`
	Data        string         `json:"data,omitempty" doc:"Its data folder on its node."`
	AssignedAt  time.Time      `json:"assigned_at"`
}

// A Vacancy is an instance that waits to be started or moved.
type Vacancy struct {
	Index  int    `json:"index"`
	Reason string `json:"reason"`
	// Stuck is set when waiting alone may never mend it.
	Stuck bool `json:"stuck,omitempty" doc:"It waits for a person, or for a node to come back."`
}

// A DataFolder is a folder on a node that outlives an instance.
type DataFolder struct {
	Instance string `json:"instance" example:"replica/1"`
	Node     string `json:"node"`
	Path     string `json:"path"`
}

// A Scale sets how many instances a role has.
type Scale struct {
	Count    int  `json:"count"`
	Relative bool `json:"relative,omitempty" doc:"Add count to what it has."`
}
