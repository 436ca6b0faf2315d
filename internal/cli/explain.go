package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
)

// maxListingSize is room for tens of thousands of pods with their events.
const maxListingSize = 512 * fleet.MiB

func (a *app) explainCommand() *cobra.Command {
	var sitePath, class string
	var all bool
	cmd := &cobra.Command{
		Use:   "explain FILE...",
		Short: "Say why Kubernetes pods failed, or which hosts an Ansible log marks down",
		Long: `Say why Kubernetes pods failed, from kubectl's output. No server is needed.

Each FILE holds pods, events or both, as JSON or YAML; - is standard input.
Every failed pod gets a category, a hint and the rule that matched.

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
			site, err := a.readSite(sitePath)
			if err != nil {
				return err
			}
			if class != "" {
				return a.explainLogs(site.Lab, class, paths)
			}
			pods, err := a.readPods(paths)
			if err != nil {
				return err
			}
			explanations := explainPods(site.Classifier, pods, all)
			return a.print(explanations, func(w io.Writer) {
				for _, e := range explanations {
					e.write(w)
				}
				writeExplainTally(w, explanations)
				writePodCount(w, pods, all)
			})
		},
	}
	cmd.Flags().StringVar(&sitePath, "config", "", "take the categories or patterns from this site `file`, not the built-in ones")
	cmd.Flags().StringVar(&class, "resource-class", "", "read Ansible failure logs, and try the patterns of this `class`")
	cmd.Flags().BoolVar(&all, "all", false, "also explain stuck pods: unschedulable, unable to start, or in a crash loop")
	return cmd
}

func (a *app) readPods(paths []string) ([]pod.Pod, error) {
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
	return listing.Pods()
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

	stuck bool
}

func explainPods(c *classify.Classifier, pods []pod.Pod, all bool) []explanation {
	explanations := []explanation{}
	for _, p := range pods {
		if p.Failed || all && p.Stuck {
			l := c.Classify(p.Evidence)
			explanations = append(explanations, explanation{
				Name: p.Name, Message: p.Evidence.ErrorMessage(), stuck: p.Stuck,
				Category: l.Category, Subcategory: l.Subcategory, Action: l.Action, Hint: l.Hint, Blame: l.Blame, Rule: l.Rule,
			})
		}
	}
	return explanations
}

func (e explanation) label() string {
	return cmp.Or(categoryName(e.Category, e.Subcategory), "no category")
}

func (e explanation) write(w io.Writer) {
	state := "failed"
	if e.stuck {
		state = "is stuck"
	} else if e.Reason != "" {
		state = "would be marked down"
	}
	fmt.Fprintf(w, "%s %s: %s\n", line(e.Name), state, line(e.label()))

	field := func(name, text string) {
		prefix := fmt.Sprintf("  %-9s", name+":")
		for l := range strings.Lines(strings.TrimSpace(text)) {
			indent(w, prefix, l)
			prefix = strings.Repeat(" ", len(prefix))
		}
	}
	field("message", abridge(e.Message))
	field("hint", e.Hint)
	if e.Blame != fleet.BlameUnknown {
		field("blame", string(e.Blame))
	}
	field("rule", cmp.Or(e.Rule, "none matched"))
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

func writePodCount(w io.Writer, pods []pod.Pod, all bool) {
	var failed, stuck int
	for _, p := range pods {
		if p.Failed {
			failed++
		} else if p.Stuck {
			stuck++
		}
	}
	fmt.Fprintf(w, "%s: %d failed, %d stuck", count(len(pods), "pod"), failed, stuck)
	if stuck > 0 && !all {
		fmt.Fprint(w, " (--all explains those too)")
	}
	fmt.Fprintln(w)
}
