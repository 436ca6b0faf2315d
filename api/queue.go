package api

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A QueueSpec is a queue as an admin asks for it. The keys are those of a queue's file.
type QueueSpec struct {
	Name            string      `json:"name,omitempty"`
	Weight          *float64    `json:"weight,omitempty" doc:"Its claim on the fleet, beside other queues'. By default, 1."`
	Limits          QueueLimits `json:"limits,omitzero" required:"false"`
	Members         []string    `json:"members,omitempty" nullable:"false" doc:"The users who may submit to it. By default, all."`
	RetryPolicy     string      `json:"retryPolicy,omitempty" doc:"For its jobs that name none."`
	PriorityClasses []string    `json:"priorityClasses,omitempty" nullable:"false" doc:"Those above the default that its members may use."`
}

// QueueLimits bound what a queue's open runs have together. What is left out has no bound.
type QueueLimits struct {
	Runs      int            `json:"runs,omitempty"`
	CPU       string         `json:"cpu,omitempty"`
	Memory    string         `json:"memory,omitempty"`
	GPUs      int            `json:"gpus,omitempty"`
	Resources map[string]int `json:"resources,omitempty"`
}

// A Queue is a queue with what it has and wants.
type Queue struct {
	QueueSpec
	Share float64 `json:"share" doc:"The part of the fleet that is its due when every queue is busy."`
	Due   float64 `json:"due" doc:"Its part of the weights of the queues that have tasks now, or 0 if it has none."`
	Use   float64 `json:"use" doc:"The largest part that it has of any of the fleet's resources, slots included."`
	Used  Amount  `json:"used"`

	Jobs              int `json:"jobs"`
	Queued            int `json:"queued" doc:"Tasks."`
	Running           int `json:"running" doc:"Tasks."`
	OldestWaitSeconds int `json:"oldest_wait_seconds"`
}

// String writes the limits as "runs=10 gpu=4".
func (l QueueLimits) String() string {
	var parts []string
	add := func(name, limit string) {
		if limit != "" && limit != "0" {
			parts = append(parts, name+"="+limit)
		}
	}
	add("runs", strconv.Itoa(l.Runs))
	add("cpu", l.CPU)
	add("memory", l.Memory)
	add("gpu", strconv.Itoa(l.GPUs))
	for _, name := range slices.Sorted(maps.Keys(l.Resources)) {
		add(name, strconv.Itoa(l.Resources[name]))
	}
	return strings.Join(parts, " ")
}
