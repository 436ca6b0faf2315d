package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// maxListingSize is room for tens of thousands of pods with their events.
const maxListingSize = 512 * fleet.MiB

func (a *app) explainCommand() *cobra.Command {
	var sitePath, class, at string
	var all bool
	cmd := &cobra.Command{
		Use:   "explain FILE...",
		Short: "Say why Kubernetes pods failed, or which hosts an Ansible log marks down",
		Long: `Say why Kubernetes pods failed, from kubectl's output. No server is needed.

Each FILE holds pods, events or both, as JSON or YAML; - is standard input.
Every failed pod gets a category, a hint and the rule that matched.

With --all, a pod that has not started also gets the verdict of the site's
pendingPodChecks. It is judged at the latest time that the input shows, so a
saved file always reads the same; for a live cluster, add --at now.

With --resource-class, each FILE is an Ansible failure log. It is matched against
the class's disable_targets.ansible_failure_patterns, and nothing is marked down.`,
		Example: `  kubectl get pods,events -o json | ostler explain -
  ostler explain --all --config site.yaml pods.yaml events.yaml
  ostler explain --resource-class smithi --config site.yaml ansible_failures.yaml`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if sitePath == "-" && slices.Contains(paths, "-") {
				return usagef(cmd, "standard input cannot hold both the site file and the pods")
			}
			if cmd.Flags().Changed("resource-class") && class == "" {
				return usagef(cmd, "--resource-class needs the name of a class")
			}
			if all && class != "" {
				return usagef(cmd, "--all is for pods, and --resource-class for Ansible failure logs; give only one")
			}
			if at != "" && !all {
				return usagef(cmd, "--at is the time at which pending pods are judged, so it needs --all")
			}
			now, err := parseExplainAt(at)
			if err != nil {
				return usagef(cmd, "--at must be now, or a time with its zone, as 2026-01-31T12:00:00Z; not %.80q", at)
			}
			site, err := a.readSite(sitePath)
			if err != nil {
				return err
			}
			if class != "" {
				return a.explainLogs(site.Lab, class, paths)
			}
			listing, err := a.readListing(paths)
			if err != nil {
				return err
			}
			pods, err := listing.Pods()
			if err != nil {
				return err
			}
			if at == "" {
				now = listing.Latest()
			}
			explanations, tally := explainPods(site, pods, all, now)
			return a.print(explanations, func(w io.Writer) {
				for _, e := range explanations {
					e.write(w)
				}
				writeExplainTally(w, explanations)
				if at == "" && slices.ContainsFunc(explanations, func(e explanation) bool { return e.Checks != nil && !e.Checks.AsOf.IsZero() }) {
					fmt.Fprintf(w, "Checks are as of %s, the latest time in the input; --at gives another.\n", now.Format(time.RFC3339))
				}
				tally.write(w, all)
			})
		},
	}
	cmd.Flags().StringVar(&sitePath, "config", "", "take the categories or patterns from this site `file`, not the built-in ones")
	cmd.Flags().StringVar(&class, "resource-class", "", "read Ansible failure logs, and try the patterns of this `class`")
	cmd.Flags().BoolVar(&all, "all", false, "also explain stuck pods: unschedulable, unable to start, in a crash loop, or past a deadline")
	cmd.Flags().StringVar(&at, "at", "", "judge pending pods at this `time`, or now, not at the latest time in the input")
	return cmd
}

func (a *app) readListing(paths []string) (*pod.Listing, error) {
	var listing pod.Listing
	for _, path := range paths {
		name, data, err := a.readFile(path, maxListingSize)
		if err != nil {
			return nil, err
		}
		if err := listing.Read(name, data); err != nil {
			if ansible.IsLog(data) {
				return nil, fleet.Refuse(fleet.Invalid, "%s is an Ansible failure log, and patterns belong to a resource class", name).
					Try("name the class: ostler explain --resource-class CLASS --config SITE LOG")
			}
			return nil, err
		}
	}
	return &listing, nil
}

// An explanation is one entry of explain's result.
type explanation struct {
	Name        string       `json:"name"`
	Category    string       `json:"category"`
	Subcategory string       `json:"subcategory"`
	Action      fleet.Action `json:"action"`
	Hint        string       `json:"hint"`
	Message     string       `json:"message"`
	Blame       fleet.Blame  `json:"blame"`
	Rule        string       `json:"rule"`
	Reason      string       `json:"reason,omitempty"` // of the hold that a host would get
	Checks      *checkResult `json:"checks,omitempty"`

	stuck, overdue bool
}

func explainPods(site *config.Site, pods []pod.Pod, all bool, now time.Time) ([]explanation, podTally) {
	explanations, tally := []explanation{}, podTally{pods: len(pods)}
	for _, p := range pods {
		checks := checkPod(site.Kubernetes.Checks, p, now)
		overdue := checks.overdue(p)
		switch {
		case p.Failed:
			tally.failed++
		case p.Stuck:
			tally.stuck++
		case overdue:
			tally.overdue++
			p.Evidence = fleet.Evidence{Message: checks.Message, Events: p.Evidence.Events}
		default:
			continue
		}
		if p.Failed || all {
			l := site.Classifier.Classify(p.Evidence)
			explanations = append(explanations, explanation{
				Name: p.Name, Message: p.Evidence.ErrorMessage(), Checks: checks, stuck: p.Stuck, overdue: overdue,
				Category: l.Category, Subcategory: l.Subcategory, Action: l.Action, Hint: l.Hint, Blame: l.Blame, Rule: l.Rule,
			})
		}
	}
	return explanations, tally
}

func (e explanation) label() string {
	return cmp.Or(categoryName(e.Category, e.Subcategory), "no category")
}

func (e explanation) write(w io.Writer) {
	state := "failed"
	switch {
	case e.stuck:
		state = "is stuck"
	case e.overdue:
		state = "is overdue"
	case e.Reason != "":
		state = "would be marked down"
	}
	fmt.Fprintf(w, "%s %s: %s\n", line(e.Name), screenOf(w).state(state), line(e.label()))

	field := func(name, text string) {
		prefix := "  " + screenOf(w).labelled(fmt.Sprintf("%-9s", name+":"))
		for l := range strings.Lines(strings.TrimSpace(text)) {
			indent(w, prefix, l)
			prefix = strings.Repeat(" ", columnsOf(prefix))
		}
	}
	field("message", abridge(e.Message))
	field("hint", e.Hint)
	if e.Blame != fleet.BlameUnknown {
		field("blame", string(e.Blame))
	}
	field("rule", cmp.Or(e.Rule, "none matched"))
	if c := e.Checks; c != nil {
		text := c.summary()
		if !e.overdue { // whose message is the checks' own
			text += "\n" + abridge(c.Message)
		}
		field("checks", text)
	}
	fmt.Fprintln(w)
}

// abridge keeps a long message's first line, which names the container, and
// its last, which tend to name the cause.
func abridge(message string) string {
	const tail = 6
	// A container that left no termination message has a line that ends in a colon.
	message = strings.NewReplacer(": \n", "\n", "\r\n", "\n").Replace(message)
	lines := strings.Split(strings.TrimSpace(message), "\n")
	if left := len(lines) - 1 - tail; left > 1 {
		lines = slices.Replace(lines, 1, 1+left, fmt.Sprintf("[%d more lines; -o json has them all]", left))
	}
	return strings.Join(lines, "\n")
}

// writeExplainTally counts the explanations by category, the commonest first.
func writeExplainTally(w io.Writer, explanations []explanation) {
	if len(explanations) < 2 {
		return
	}
	tally := make(map[string]int)
	for _, e := range explanations {
		tally[e.label()]++
	}
	t := newTable(w, "PODS", "CATEGORY")
	for _, label := range slices.SortedFunc(maps.Keys(tally), func(a, b string) int {
		return cmp.Or(tally[b]-tally[a], cmp.Compare(a, b))
	}) {
		t.row(fmt.Sprint(tally[label]), label)
	}
	t.end()
	fmt.Fprintln(w)
}

type podTally struct{ pods, failed, stuck, overdue int }

func (t podTally) write(w io.Writer, all bool) {
	fmt.Fprintf(w, "%s: %d failed, %d stuck", count(t.pods, "pod"), t.failed, t.stuck)
	if t.overdue > 0 {
		fmt.Fprintf(w, ", %d overdue", t.overdue)
	}
	if t.stuck+t.overdue > 0 && !all {
		fmt.Fprint(w, " (--all explains those too)")
	}
	fmt.Fprintln(w)
}
