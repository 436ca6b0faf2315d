package config

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// siteFile is a site file as it is written.
type siteFile struct {
	Nodes struct {
		GracePeriod time.Duration `json:"gracePeriod"`
		Heartbeat   time.Duration `json:"heartbeat"`
	} `json:"nodes"`
	Runs struct {
		KillAfter         time.Duration `json:"killAfter"`
		StuckAfter        time.Duration `json:"stuckAfter"`
		MaxOutput         fleet.Bytes   `json:"maxOutput"`
		MaxAttachedOutput fleet.Bytes   `json:"maxAttachedOutput"`
		OutputTail        fleet.Bytes   `json:"outputTail"`
	} `json:"runs"`
	Retention struct {
		Scratch      time.Duration `json:"scratch"`
		MaxScratch   int           `json:"maxScratch"`
		MaxLeftovers fleet.Bytes   `json:"maxLeftovers"`
		Output       time.Duration `json:"output"`
		History      time.Duration `json:"history"`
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
	within(w, "runs.maxAttachedOutput", runs.MaxAttachedOutput, 0, fleet.TiB)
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
