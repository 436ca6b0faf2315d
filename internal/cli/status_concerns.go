package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// manyAlike is how many concerns of one sort are told as one, so that a lost rack hides nothing else.
	manyAlike = 4
	// namedAlike is how many of those are named.
	namedAlike = 6
)

// concernSections returns what needs a person, and then what else is amiss, if anything is.
func concernSections(s screen, status api.Status, all bool, now time.Time) []section {
	needs := section{head: []string{s.paint(bad, "Needs a person:")}, urgent: true}
	others := section{head: []string{s.paint(heading, "Also amiss:")}}
	unlisted := status.MoreConcerns
	for _, alike := range groupConcerns(status.Concerns, all) {
		first := alike[0]
		var text, command string
		if len(alike) == 1 {
			text, command = concernText(s, first, now), lookCloser(first)
		} else {
			total, exact := countAlike(status, alike)
			unlisted -= total - len(alike)
			text, command = alikeText(s, alike, total, exact), lookAtAll(first.About)
		}
		item := []string{"  " + text}
		if !first.NeedsPerson {
			others.items = append(others.items, item)
			continue
		}
		for _, next := range []string{first.Remedy, command} {
			if next != "" {
				item = append(item, "    "+s.paint(advice, line(next)))
			}
		}
		needs.items = append(needs.items, item)
	}
	sections := []section{needs}
	if len(needs.items) == 0 {
		sections[0].head = []string{s.paint(good, "Nothing needs a person.")}
	}
	if len(others.items) > 0 {
		sections = append(sections, others)
	}
	if unlisted > 0 {
		sections[len(sections)-1].head[0] += fmt.Sprintf(" (%d more are in the lists of nodes, jobs, services and VMs)", unlisted)
	}
	return sections
}

// groupConcerns keeps the order of urgency. With all, each concern stands alone.
func groupConcerns(concerns []api.Concern, all bool) (groups [][]api.Concern) {
	for i, c := range concerns {
		isAlike := func(o api.Concern) bool {
			// Those that have a remedy are told as one only if the same cause and remedy go for them all.
			sameCause := o.Remedy == c.Remedy && (c.Remedy == "" || o.Reason == c.Reason)
			return o.About == c.About && o.State == c.State && o.NeedsPerson == c.NeedsPerson && sameCause
		}
		alike := slices.DeleteFunc(slices.Clone(concerns), func(o api.Concern) bool { return !isAlike(o) })
		if all || len(alike) < manyAlike {
			groups = append(groups, []api.Concern{c})
		} else if slices.IndexFunc(concerns, isAlike) == i {
			groups = append(groups, alike)
		}
	}
	return groups
}

// countAlike makes up for the server's listing only the most urgent, where the classes' counts allow.
func countAlike(status api.Status, alike []api.Concern) (total int, exact bool) {
	for _, c := range status.Classes {
		switch alike[0].State {
		case string(fleet.NodeUnreachable):
			total += c.Unreachable
		case "braked":
			total += c.Brake.Braked
		}
	}
	if status.MoreConcerns > 0 && total >= len(alike) {
		return total, true
	}
	return len(alike), status.MoreConcerns == 0
}

func concernText(s screen, c api.Concern, now time.Time) string {
	text := line(subjectOf(c.About) + " " + c.Name)
	switch c.About {
	case api.AboutSite:
		text = line(c.Name)
	case api.AboutOperation:
		text = line("operation on " + c.Name)
	}
	if c.Title != "" {
		text += " (" + line(clip(c.Title, 60)) + ")"
	}
	text += ": " + s.state(c.State)
	// A time, unlike an age, does not have a watch print again.
	if since := c.Since.Local(); !c.Since.IsZero() {
		layout := "Jan 2 15:04"
		if since.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
			layout = "15:04"
		}
		text += " since " + since.Format(layout)
	}
	return text + line(because(clip(c.Reason, 300)))
}

func alikeText(s screen, alike []api.Concern, total int, exact bool) string {
	var names []string
	for _, c := range alike[:min(len(alike), namedAlike)] {
		names = append(names, c.Name)
	}
	if total > len(names) {
		names = append(names, "...")
	}
	text := count(total, subjectOf(alike[0].About))
	if !exact {
		text = "at least " + text
	}
	text = line(text) + ": " + s.state(alike[0].State) + ": " + line(strings.Join(names, ", "))
	if alike[0].Remedy != "" {
		text += line(because(clip(alike[0].Reason, 300)))
	}
	return text
}

func subjectOf(about string) string {
	if about == api.AboutVM {
		return "VM"
	}
	return about
}

// lookCloser returns nothing for the site, whose reasons say what to do.
func lookCloser(c api.Concern) string {
	switch {
	case c.About == api.AboutSite:
		return ""
	case c.About == api.AboutLease && c.State == "expiring":
		return "ostler lease renew " + fleet.ShellWords(c.Name)
	case c.About == api.AboutOperation:
		return "ostler node show " + fleet.ShellWords(c.Name)
	}
	return "ostler " + c.About + " show " + fleet.ShellWords(c.Name)
}

func lookAtAll(about string) string {
	if about == api.AboutNode || about == api.AboutOperation {
		return "ostler node list --sort state"
	}
	return "ostler " + about + " list"
}
