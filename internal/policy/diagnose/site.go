package diagnose

import "cmp"

// A Site is what the site in use says of itself.
type Site struct {
	Unknown Trouble // why no site was asked
	URL     string
	Trouble Trouble // of asking it
	Stopped bool    // nothing listens there
	OfUp    bool    // it is this machine's own, and has been run by ostler up
	Nodes   []Node  // those that have an agent
	// Concerns are about the site itself: its database, servers, webhooks and keys.
	Concerns []string
	// Others counts the nodes, services and VMs that need a person, but for nodes that are unreachable.
	Others int
	// Apart are the standbys that lack the leader's folder.
	Apart []string
}

// A Node is a site's view of one agent's.
type Node struct {
	Name        string
	Unreachable bool // and nobody holds it
	Unlimited   bool // it enforces no memory limits
}

func judgeSite(s Site) []Finding {
	switch {
	case s.Unknown.Cause != "":
		return []Finding{found(Skipped, "%s", s.Unknown.Cause).try("%s", s.Unknown.Remedy)}
	case s.Stopped && s.OfUp: // which is not meant to stay up
		return []Finding{found(Skipped, "the fleet that ostler up made here is not running")}
	case s.Trouble.Cause != "":
		return []Finding{found(Failed, "%s", s.Trouble.Cause).try("%s", cmp.Or(s.Trouble.Remedy, "read the server's log"))}
	}
	findings := []Finding{found(OK, "the server at %s answers, and takes your token", s.URL)}
	for _, concern := range s.Concerns {
		findings = append(findings, found(Failed, "%s", concern).try("see: ostler status"))
	}
	if s.Apart != nil {
		findings = append(findings, found(Warning, "standbys lack the leader's archives, images and secret key: %s", some(s.Apart)).try("give every server the same folder with --shared"))
	}
	findings = append(findings, judgeNodes(s.Nodes)...)
	if s.Others > 0 {
		findings = append(findings, found(Warning, "nodes, services or VMs need a person: %d of them", s.Others).try("see: ostler status"))
	}
	return findings
}

func judgeNodes(nodes []Node) (findings []Finding) {
	if len(nodes) == 0 {
		return []Finding{found(Warning, "no agent has joined, so no work can run").try("start one with a token from: ostler token create --role agent")}
	}
	var unreachable, unlimited []string
	for _, n := range nodes {
		if n.Unreachable {
			unreachable = append(unreachable, n.Name)
		} else if n.Unlimited {
			unlimited = append(unlimited, n.Name)
		}
	}
	if unreachable != nil {
		state := Warning
		if len(unreachable) == len(nodes) {
			state = Failed
		}
		findings = append(findings, found(state, "%d of %d agents do not answer: %s", len(unreachable), len(nodes), some(unreachable)).try("run ostler doctor on their machines"))
	}
	if unlimited != nil {
		findings = append(findings, found(Warning, "memory limits are not enforced on %s", some(unlimited)).try("see why with: ostler node show %s", unlimited[0]))
	}
	return findings
}
