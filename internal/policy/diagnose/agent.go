package diagnose

import (
	"cmp"
	"strings"
)

// An Agent is what an agent's folder tells, and what its servers answered.
type Agent struct {
	Dir     string
	Denied  bool    // this user may not read the folder
	Trouble Trouble // of reading it
	Name    string  // empty until it has joined
	Running bool
	Servers []Answer
}

// An Answer is what came of asking a server for its health.
type Answer struct {
	Address   string
	Silent    string  // why there was no answer
	Untrusted string  // why its certificate will not do
	Trouble   Trouble // what it says is wrong with it
}

func judgeAgent(a *Agent) []Finding {
	switch {
	case a == nil:
		return []Finding{found(Skipped, "none was looked at; --dir names an agent's folder")}
	case a.Denied:
		return []Finding{found(Skipped, "this user may not read %s", a.Dir).try("run ostler doctor as the agent's user, which is usually root")}
	case a.Trouble.Cause != "":
		return []Finding{found(Failed, "%s", a.Trouble.Cause).try("%s", a.Trouble.Remedy)}
	case a.Name == "":
		return []Finding{found(Failed, "no agent has joined a site from %s", a.Dir).try("check --dir, or start the agent with --join and read its log")}
	case !a.Running:
		return []Finding{found(Failed, "the agent of node %s is not running", a.Name).try("start it, and read its log: journalctl -u ostler-agent, if it is the package's"), judgeWays(a.Servers)}
	}
	return []Finding{found(OK, "the agent of node %s is running", a.Name), judgeWays(a.Servers)}
}

// judgeWays asks for only one good answer, since a join token holds every address of its server's machine.
func judgeWays(answers []Answer) Finding {
	var reasons []string
	remedy := "start the server, open its port to this machine, or give the agent its address with --server"
	for _, a := range answers {
		reason := cmp.Or(a.Silent, a.Untrusted, a.Trouble.Cause)
		switch {
		case reason == "":
			return found(OK, "its server answers at %s", a.Address)
		case a.Untrusted != "":
			remedy = "check this machine's clock, and give the agent its own site's address with --server"
		case a.Trouble.Remedy != "":
			remedy = "on the server, " + a.Trouble.Remedy
		}
		reasons = append(reasons, a.Address+": "+reason)
	}
	return found(Failed, "it has no server to work for: %s", strings.Join(reasons, "; ")).try("%s", remedy)
}
