package api

import "encoding/json"

// A JobSpec is a job as a user asks for it. The keys are those of a job file.
type JobSpec struct {
	Name     string            `json:"name,omitempty" doc:"A label for people. It need not be unique."`
	Command  []string          `json:"command,omitempty" nullable:"false" doc:"The program and its arguments. No shell is involved. Only a job with a playbook, an image or a podSpec may have none."`
	Env      map[string]string `json:"env,omitempty" doc:"Variables for each run. Only the owner and admins see them."`
	Workdir  string            `json:"workdir,omitempty" doc:"An absolute path on the node. By default, the run's scratch folder."`
	CPU      string            `json:"cpu,omitempty" example:"500m" doc:"Cores to set aside for each run."`
	Memory   string            `json:"memory,omitempty" example:"64Mi" doc:"Memory to set aside for each run, and its limit."`
	Timeout  string            `json:"timeout,omitempty" example:"5m" doc:"How long each run may take."`
	Priority int               `json:"priority,omitempty" doc:"Higher goes first."`
	Array    *int              `json:"array,omitempty" doc:"The number of tasks. By default, one."`
	Queue    string            `json:"queue,omitempty" example:"default"`
	Retry    *bool             `json:"retry,omitempty" doc:"True tries every unexplained failure on a second node. False forbids ostler to run a task a second time. By default it does so only when a machine is to blame."`
	Attached bool              `json:"attached,omitempty" doc:"The submitter follows the output of its one task, so the node keeps up to runs.maxAttachedOutput of it."`

	RetryPolicy string `json:"retryPolicy,omitempty" doc:"The name of a retry policy. By default, the site's."`
	Flavor      string `json:"flavor,omitempty" doc:"The sort of node that it needs."`

	GPUs          int            `json:"gpus,omitempty" doc:"How many each run has to itself."`
	Resources     map[string]int `json:"resources,omitempty" doc:"Further countable resources for each run, by the names that agents declare."`
	On            string         `json:"on,omitempty" doc:"The only node that will do."`
	Selector      string         `json:"selector,omitempty" example:"class=gpu,cpus>=16,!slow" doc:"The nodes that will do, by class, property, capability and trait."`
	PriorityClass string         `json:"priorityClass,omitempty" example:"preemptible"`
	After         []string       `json:"after,omitempty" nullable:"false" doc:"The jobs that must succeed first."`

	Input       string      `json:"input,omitempty" doc:"The checksum of an archive that has been sent, which becomes each run's working folder."`
	OutputPaths []string    `json:"outputPaths,omitempty" nullable:"false" doc:"Patterns of the files to keep, of those that a run leaves."`
	Secrets     []SecretUse `json:"secrets,omitempty" nullable:"false"`

	Image     string          `json:"image,omitempty" doc:"Run it on Kubernetes, in a container of this image."`
	PodSpec   json.RawMessage `json:"podSpec,omitempty" doc:"Run it on Kubernetes, as a pod with this spec. Only the owner and admins see it."`
	Cluster   string          `json:"cluster,omitempty" doc:"By default, any."`
	Namespace string          `json:"namespace,omitempty" doc:"By default, the first of its cluster's."`

	Nodes           *int   `json:"nodes,omitempty" doc:"Lease and reimage this many whole nodes, and run the playbook and the command against them from a runner. The keys below need it."`
	ResourceClass   string `json:"resource_class,omitempty"`
	Playbook        string `json:"playbook,omitempty" doc:"An absolute path on the runner."`
	OSType          string `json:"os_type,omitempty"`
	OSVersion       string `json:"os_version,omitempty"`
	SSHKey          string `json:"ssh_key,omitempty" doc:"A public key for the reimage to install, as one line."`
	UnlockOnFailure *bool  `json:"unlock_on_failure,omitempty" doc:"False keeps the nodes leased after a failure, for a while."`
}

// A SecretUse gives each run a secret, as a variable or as a file.
type SecretUse struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty" doc:"The variable that holds it. With neither this nor file, its own name."`
	File string `json:"file,omitempty" doc:"The name of the file that holds it, in the folder OSTLER_SECRETS."`
}

// A Resource is one document of an applied file. Exactly one field is set.
type Resource struct {
	Job         *JobSpec     `json:"job,omitempty"`
	Service     *ServiceSpec `json:"service,omitempty"`
	RetryPolicy *RetryPolicy `json:"retryPolicy,omitempty"`
	Node        *NodeSpec    `json:"node,omitempty"`
	Flavor      *Flavor      `json:"flavor,omitempty"`
	Queue       *QueueSpec   `json:"queue,omitempty"`
}
