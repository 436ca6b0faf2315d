package config

import (
	_ "embed"
	"reflect"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// A Site is a site file that has been checked, with defaults for all that it leaves out.
type Site struct {
	Classifier *classify.Classifier
	Builtin    bool // the built-in categories are in force

	GracePeriod time.Duration // how long a silent node keeps its runs
	Heartbeat   time.Duration
	KeepHistory time.Duration
	Agent       link.Settings
	Blame       Blame
	Retry       Retry
	Lab         Lab
	VMs         VMs
	Kubernetes  Kubernetes
	Sharing     Sharing
	Leases      Leases
	Paddles     Paddles
	Webhooks    []Webhook
}

// Blame says how job outcomes take nodes out of service, and how those come back.
type Blame struct {
	Observe   bool // verdicts are recorded, and change nothing
	Ledger    blame.Settings
	Brake     blame.Brake
	Probation blame.Probation
}

// Retry says when a task may be run again.
type Retry struct {
	Enabled        bool              `json:"enabled"` // false forbids every second run
	SecondOpinions retry.OpinionMode `json:"secondOpinions"`
	NodeCategories retry.Categories  `json:"nodeCategories"`
	Patience       time.Duration     `json:"patience"`   // how long a task waits for another node, or for a verdict on one
	MaxRetries     int               `json:"maxRetries"` // bounds every policy
	DefaultPolicy  string            `json:"defaultPolicy"`
}

//go:embed default.yaml
var defaultText string

// DefaultText returns a commented site file that states every default. It is
// where the defaults and the built-in categories come from.
func DefaultText() []byte { return []byte(defaultText) }

var defaults = sync.OnceValue(func() (file siteFile) {
	w := newWalker("default.yaml")
	err := file.read(w, DefaultText())
	if err == nil {
		err = w.mistakes.Err()
	}
	if err != nil {
		panic(err)
	}
	return file
})

// ParseSite reads a site file, in ostler's shape, teuthology's or one of Armada's.
// An empty one gives the defaults.
func ParseSite(name string, data []byte) (*Site, error) {
	w := newWalker(name)
	file := defaults()
	file.ErrorCategories = nil // a site's own replace the built-in ones as a whole
	if err := file.read(w, data); err != nil {
		return nil, err
	}
	webhooks := file.checkWebhooks(w)
	w.withholdCredentials()
	file.checkRuns(w)
	file.checkBlame(w)
	file.checkRetry(w)
	file.checkHealth(w)
	file.Leases.check(w)
	file.Paddles.check(w)
	sharing := file.Sharing.check(w)
	files := file.checkFiles(w)
	lab, vms := file.checkLab(w), file.checkVMs(w)
	clusters, clusterAgents := file.Kubernetes.check(w)

	if file.ErrorCategories == nil {
		file.ErrorCategories = defaults().ErrorCategories
	}
	classifier, problems := classify.New(*file.ErrorCategories)
	for _, p := range problems {
		w.problem(field(errorCategories).key(p.Field), p.Cause, p.Remedy)
	}
	if err := w.mistakes.Err(); err != nil {
		return nil, err
	}

	return &Site{
		Classifier:  classifier,
		Builtin:     reflect.DeepEqual(file.ErrorCategories, defaults().ErrorCategories),
		GracePeriod: file.Nodes.GracePeriod,
		Heartbeat:   file.Nodes.Heartbeat,
		KeepHistory: file.Retention.History,
		Agent: link.Settings{
			KillAfter:         file.Runs.KillAfter,
			StuckAfter:        file.Runs.StuckAfter,
			MaxOutput:         file.Runs.MaxOutput,
			MaxAttachedOutput: file.Runs.MaxAttachedOutput,
			Tail:              file.Runs.OutputTail,
			KeepScratch:       file.Retention.Scratch,
			MaxScratch:        file.Retention.MaxScratch,
			MaxLeftovers:      file.Retention.MaxLeftovers,
			KeepOutput:        file.Retention.Output,
			Health:            file.Health,
			Ports:             file.Services.Ports,
			Kubernetes:        clusterAgents,
			Files:             files,
		},
		Blame: Blame{
			Observe:   file.Blame.Mode == observe,
			Ledger:    blame.Settings{Threshold: file.Blame.Threshold, Window: file.Blame.Window},
			Brake:     blame.Brake{Nodes: file.Blame.Brake.Nodes, Percent: file.Blame.Brake.Percent},
			Probation: blame.Probation{CoolDown: file.Blame.CoolDown, Relapses: file.Blame.Relapses},
		},
		Retry: file.Retry,
		Lab:   lab,
		VMs:   vms,

		Kubernetes: clusters,
		Sharing:    sharing,
		Leases:     file.Leases,
		Paddles:    file.Paddles,
		Webhooks:   webhooks,
	}, nil
}
