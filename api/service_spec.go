package api

// A ServiceSpec is a service as a user asks for it. The keys are those of a service file.
type ServiceSpec struct {
	Name        string     `json:"name,omitempty"`
	Roles       []RoleSpec `json:"roles,omitempty" nullable:"false"`
	OnThreshold string     `json:"onThreshold,omitempty" doc:"What follows when a role fails too often: pause, the default, or stop-service."`
}

// A RoleSpec is a number of instances of one program.
type RoleSpec struct {
	Name      string            `json:"name,omitempty"`
	Count     *int              `json:"count,omitempty" doc:"By default, one."`
	Command   []string          `json:"command,omitempty" nullable:"false" doc:"The program and its arguments. No shell is involved."`
	Env       map[string]string `json:"env,omitempty"`
	Workdir   string            `json:"workdir,omitempty" doc:"An absolute path on the node. By default, the instance's data folder."`
	CPU       string            `json:"cpu,omitempty" example:"500m"`
	Memory    string            `json:"memory,omitempty" example:"64Mi"`
	GPUs      int               `json:"gpus,omitempty"`
	Resources map[string]int    `json:"resources,omitempty" doc:"Further countable resources."`
	Secrets   []SecretUse       `json:"secrets,omitempty" nullable:"false"`
	Flavor    string            `json:"flavor,omitempty"`
	Ports     []string          `json:"ports,omitempty" nullable:"false" doc:"Each is a name, which gets a free port, or NAME:NUMBER."`
	After     []string          `json:"after,omitempty" nullable:"false" doc:"The roles that must be ready before this one starts."`

	Placement   string `json:"placement,omitempty" doc:"sticky, the default, strict, anywhere or spread."`
	WaitForNode string `json:"waitForNode,omitempty" example:"20s" doc:"How long an instance waits for the node that has its data."`
	Singleton   bool   `json:"singleton,omitempty" doc:"Never have two instances alive."`
	OnFailure   string `json:"onFailure,omitempty" doc:"replace, the default, reconfigure, restart-service or stop-service."`

	Readiness *CheckSpec   `json:"readiness,omitempty"`
	Liveness  *CheckSpec   `json:"liveness,omitempty"`
	Reload    *ReloadSpec  `json:"reload,omitempty"`
	Failures  *FailureSpec `json:"failures,omitempty"`
	Update    *UpdateSpec  `json:"update,omitempty"`
}

// A CheckSpec asks whether an instance works. It has one of TCP, HTTP and Command.
type CheckSpec struct {
	TCP      string   `json:"tcp,omitempty" doc:"The name of a port that must take a connection."`
	HTTP     string   `json:"http,omitempty" doc:"The name of a port that must answer a GET with a status below 400."`
	Path     string   `json:"path,omitempty" example:"/healthz"`
	Command  []string `json:"command,omitempty" nullable:"false" doc:"A program that must exit 0. It has the instance's account, folder and environment."`
	Interval string   `json:"interval,omitempty"`
	Timeout  string   `json:"timeout,omitempty"`
	Within   string   `json:"within,omitempty" doc:"Of readiness: how long an instance may take."`
	Failures *int     `json:"failures,omitempty" doc:"Of liveness: how many in a row end the instance."`
}

// A ReloadSpec says how a role's instances are told that a role with onFailure: reconfigure has changed.
type ReloadSpec struct {
	Signal  string   `json:"signal,omitempty" doc:"SIGHUP, the default, SIGUSR1, SIGUSR2, SIGWINCH or none."`
	Command []string `json:"command,omitempty" nullable:"false"`
}

// A FailureSpec says how much failure a role may have.
type FailureSpec struct {
	Threshold     *int   `json:"threshold,omitempty" doc:"Recent failures for each instance, past which the role is paused. 0 is no limit."`
	NodeThreshold *int   `json:"nodeThreshold,omitempty" doc:"Recent failures on one node, past which the role leaves it. 0 is no limit."`
	HalfLife      string `json:"halfLife,omitempty" doc:"The time in which a failure comes to count half."`
	StartWindow   string `json:"startWindow,omitempty" doc:"With no readiness check, an exit this soon is a start failure."`
	BackOff       string `json:"backOff,omitempty" doc:"The first pause before a replacement. It doubles."`
}

// An UpdateSpec says how a role's instances are replaced by new ones.
type UpdateSpec struct {
	Batch    *int   `json:"batch,omitempty" doc:"How many at a time. By default, one."`
	MinReady *int   `json:"minReady,omitempty" doc:"How many must stay ready. By default, count less batch."`
	Watch    string `json:"watch,omitempty" doc:"How long a new instance must stay ready before the update goes on."`
	Deadline string `json:"deadline,omitempty" doc:"How long the update may be stuck before it is rolled back."`
}
