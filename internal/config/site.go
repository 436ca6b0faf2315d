package config

import (
	_ "embed"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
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
	Enabled        bool          `json:"enabled"` // false forbids every second run
	SecondOpinions bool          `json:"secondOpinions"`
	Patience       time.Duration `json:"patience"`   // how long a task waits for another node, or for a verdict on one
	MaxRetries     int           `json:"maxRetries"` // bounds every policy
	DefaultPolicy  string        `json:"defaultPolicy"`
}

// siteFile is a site file as it is written.
type siteFile struct {
	Nodes struct {
		GracePeriod time.Duration `json:"gracePeriod"`
		Heartbeat   time.Duration `json:"heartbeat"`
	} `json:"nodes"`
	Runs struct {
		KillAfter  time.Duration `json:"killAfter"`
		StuckAfter time.Duration `json:"stuckAfter"`
		MaxOutput  fleet.Bytes   `json:"maxOutput"`
		OutputTail fleet.Bytes   `json:"outputTail"`
	} `json:"runs"`
	Retention struct {
		Scratch    time.Duration `json:"scratch"`
		MaxScratch int           `json:"maxScratch"`
		Output     time.Duration `json:"output"`
		History    time.Duration `json:"history"`
	} `json:"retention"`
	Files struct {
		MaxInput    fleet.Bytes `json:"maxInput"`
		MaxOutput   fleet.Bytes `json:"maxOutput"`
		MaxEntries  int         `json:"maxEntries"`
		Cache       fleet.Bytes `json:"cache"`
		HelperImage string      `json:"helperImage"`
	} `json:"files"`
	Blame struct {
		Mode      string        `json:"mode"`
		Threshold float64       `json:"threshold"`
		Window    time.Duration `json:"window"`
		CoolDown  time.Duration `json:"coolDown"`
		Relapses  int           `json:"relapses"`
		Brake     struct {
			Nodes   int `json:"nodes"`
			Percent int `json:"percent"`
		} `json:"brake"`
	} `json:"blame"`
	Services struct {
		Ports link.PortRange `json:"ports"`
	} `json:"services"`
	VMs             vmSection         `json:"vms"`
	Kubernetes      kubernetesSection `json:"kubernetes"`
	Sharing         Sharing           `json:"sharing"`
	Leases          Leases            `json:"leases"`
	Paddles         Paddles           `json:"paddles"`
	Recovery        string            `json:"recovery"`
	Retry           Retry             `json:"retry"`
	Health          link.HealthCheck  `json:"health"`
	DisableTargets  disableTargets    `json:"disable_targets"`
	Lab             labSection        `json:"lab"`
	Webhooks        []Webhook         `json:"webhooks"`
	ErrorCategories *classify.Config  `json:"errorCategories"`
}

const errorCategories = "errorCategories"

// The values of blame.mode.
const enforce, observe = "enforce", "observe"

const day = 24 * time.Hour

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
func ParseSite(name string, data []byte) (*Site, error) { return parseSite(newWalker(name), data) }

// ParseStoredSite reads a file that this or an earlier release has accepted.
// Earlier ones passed over Armada's Kubernetes settings, so a mistake in those
// leaves them at their defaults, and does not keep a server from starting.
func ParseStoredSite(name string, data []byte) (*Site, error) {
	if site, err := ParseSite(name, data); err == nil {
		return site, nil
	}
	w := newWalker(name)
	w.skipKubernetes = true
	return parseSite(w, data)
}

func parseSite(w *walker, data []byte) (*Site, error) {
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
			KillAfter:   file.Runs.KillAfter,
			StuckAfter:  file.Runs.StuckAfter,
			MaxOutput:   file.Runs.MaxOutput,
			Tail:        file.Runs.OutputTail,
			KeepScratch: file.Retention.Scratch,
			MaxScratch:  file.Retention.MaxScratch,
			KeepOutput:  file.Retention.Output,
			Health:      file.Health,
			Ports:       file.Services.Ports,
			Kubernetes:  clusterAgents,
			Files:       files,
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

// read sets what a file's documents state. The mistakes that did not stop it are the walker's.
func (file *siteFile) read(w *walker, data []byte) error {
	documents, err := parse(w.file, data)
	if err != nil {
		return err
	}
	w.lenient = true
	sections := w.sections(documents)
	w.allowEmptyClasses(sections)
	w.fields(sections, "", reflect.ValueOf(file).Elem())
	return nil
}

func (file *siteFile) checkRuns(w *walker) {
	nodes, runs, retention := &file.Nodes, &file.Runs, &file.Retention

	if within(w, "nodes.gracePeriod", nodes.GracePeriod, 100*time.Millisecond, 30*day) {
		withinHalf(w, "nodes.heartbeat", &nodes.Heartbeat, "nodes.gracePeriod", nodes.GracePeriod)
	}
	within(w, "nodes.heartbeat", nodes.Heartbeat, 50*time.Millisecond, time.Hour)

	within(w, "runs.killAfter", runs.KillAfter, 0, day)
	within(w, "runs.stuckAfter", runs.StuckAfter, 100*time.Millisecond, day)
	if within(w, "runs.maxOutput", runs.MaxOutput, fleet.KiB, fleet.TiB) {
		withinHalf(w, "runs.outputTail", &runs.OutputTail, "runs.maxOutput", runs.MaxOutput)
	}
	within(w, "runs.outputTail", runs.OutputTail, 0, 64*fleet.KiB)

	if ports := file.Services.Ports; within(w, "services.ports.first", ports.First, 1024, 65535) {
		within(w, "services.ports.last", ports.Last, ports.First, 65535)
	}

	within(w, "retention.maxScratch", retention.MaxScratch, 0, 1_000_000)
	within(w, "retention.history", retention.History, time.Second, 36500*day)
}

func (file *siteFile) checkFiles(w *walker) link.Files {
	f := file.Files
	within(w, "files.maxInput", f.MaxInput, fleet.KiB, fleet.TiB)
	within(w, "files.maxOutput", f.MaxOutput, fleet.KiB, fleet.TiB)
	within(w, "files.maxEntries", f.MaxEntries, 1, 10_000_000)
	if strings.TrimSpace(f.HelperImage) == "" {
		w.problem("files.helperImage", "files.helperImage names no image", "give one that has sh and tar, or leave it out")
	}
	return link.Files{FileLimits: fleet.FileLimits{MaxInput: f.MaxInput, MaxOutput: f.MaxOutput, MaxEntries: f.MaxEntries}, Cache: f.Cache, HelperImage: f.HelperImage}
}

func (file *siteFile) checkBlame(w *walker) {
	b := file.Blame
	if b.Mode != enforce && b.Mode != observe {
		w.problem("blame.mode", fmt.Sprintf("blame.mode must be %s or %s, not %.80q", enforce, observe, b.Mode),
			"enforce holds a convicted node, and observe only records the verdict")
	}
	within(w, "blame.threshold", b.Threshold, 1, 1000)
	within(w, "blame.window", b.Window, time.Second, 365*day)
	within(w, "blame.coolDown", b.CoolDown, 10*time.Millisecond, 30*day)
	within(w, "blame.relapses", b.Relapses, 0, 100)
	within(w, "blame.brake.nodes", b.Brake.Nodes, 0, 1_000_000)
	within(w, "blame.brake.percent", b.Brake.Percent, 0, 100)
}

func (file *siteFile) checkRetry(w *walker) {
	r := file.Retry
	within(w, "retry.patience", r.Patience, 10*time.Millisecond, 30*day)
	within(w, "retry.maxRetries", r.MaxRetries, 0, 1000)
	if p, ok := retry.CheckName("retry.defaultPolicy", r.DefaultPolicy); !ok && r.DefaultPolicy != "" {
		w.problem(field(p.Field), p.Cause, p.Remedy)
	}
}

func (file *siteFile) checkHealth(w *walker) {
	h := file.Health
	switch {
	case len(h.Command) > 0 && h.Command[0] == "":
		w.problem("health.command", "health.command names no program", "give one, as in [/usr/sbin/nhc], or write [] for no check")
	case strings.ContainsRune(strings.Join(h.Command, ""), 0):
		w.problem("health.command", "health.command holds a NUL character, which no program can be given", "remove it")
	}
	within(w, "health.interval", h.Interval, time.Second, 30*day)
	within(w, "health.timeout", h.Timeout, 10*time.Millisecond, day)
}

type amount interface {
	int | float64 | time.Duration | fleet.Bytes
}

// within reports whether a setting is in its range, and refuses it if not.
func within[T amount](w *walker, f field, value, least, most T) bool {
	if least <= value && value <= most {
		return true
	}
	w.problem(f, fmt.Sprintf("%s must be from %s to %s", f, format(least), format(most)), "choose a value in that range, or leave it out")
	return false
}

// withinHalf keeps a setting to half of another. A default gives way, so that
// nobody is refused over a value that they did not write.
func withinHalf[T amount](w *walker, f field, value *T, other field, whole T) {
	if _, written := w.places[f]; !written {
		*value = min(*value, whole/2)
	} else if *value > whole/2 {
		w.problem(f, fmt.Sprintf("%s must be at most half of %s, which is %s", f, other, format(whole)), fmt.Sprintf("lower it, or raise %s", other))
	}
}

func format(value any) string {
	if d, ok := value.(time.Duration); ok {
		return fleet.FormatDuration(d)
	}
	return fmt.Sprint(value)
}

// problem records a mistake in a field's value, unless the field has one already.
func (w *walker) problem(f field, cause, remedy string) {
	if m, ok := w.locate(fleet.Problem{Field: string(f), Cause: cause, Remedy: remedy}); ok {
		w.mistakes = append(w.mistakes, m)
		w.places[f] = place{line: m.Line, faulty: true}
	}
}
