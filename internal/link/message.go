// Package link is the protocol between the server and an agent.
//
// The agent dials out over mutual TLS and sends a Hello; the server answers
// with a Welcome. The agent then sends a Report of what it has, and the server
// answers with Orders that hold its whole assignment. After that only changes
// travel. Every message is safe to repeat, so the same exchange repairs a lost
// message, a restart of the agent and a restart of the server.
//
// Messages are JSON, and a reader ignores fields that it does not know. A
// change that an older peer cannot ignore needs a feature name or a new version.
package link

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// The versions of the protocol that this release speaks.
const (
	Version       = 1
	OldestVersion = 1
)

// FromAgent is one message to the server. An empty one is a heartbeat.
type FromAgent struct {
	Hello    *Hello          `json:"hello,omitempty"`
	Report   *Report         `json:"report,omitempty"`
	Outcomes []fleet.Outcome `json:"outcomes,omitempty"`
	Changed  []LiveRun       `json:"changed,omitempty"` // the instances that have a new status, and the pods that have a node
	Output   *Output         `json:"output,omitempty"`
	Health   *Health         `json:"health,omitempty"`
	// Stalled says why the agent can do nothing with its runs. The node is unreachable from then until a new link's Report.
	Stalled string `json:"stalled,omitempty"`
	// Survey is sent by a hypervisor once a link's first orders have come, with each Reply, and whenever a domain changes.
	Survey *fleet.Survey `json:"survey,omitempty"`
	Reply  *fleet.Reply  `json:"reply,omitempty"`

	Cluster *ClusterNews `json:"cluster,omitempty"`
}

// FromServer is one message to an agent. An empty one is a heartbeat.
type FromServer struct {
	Welcome *Welcome `json:"welcome,omitempty"`
	Orders  *Orders  `json:"orders,omitempty"`
	Read    *Read    `json:"read,omitempty"`
	// Certificate renews the agent's, as PEM, once half of its life has passed.
	Certificate string `json:"certificate,omitempty"`
	// Servers are the addresses of all of a site's servers, if it can have several. They come with the Welcome, and on a change.
	Servers []string `json:"servers,omitempty"`
}

// A Hello opens the link.
type Hello struct {
	Version int `json:"version"`
	// Instance is new at each start of the agent. It tells a reconnection from
	// a second agent that runs on a copy of the first one's folder.
	Instance string `json:"instance"`
	// Seen is the newest stamp on any orders that the agent has had, in this start or an earlier one.
	Seen fleet.Stamp `json:"seen,omitzero"`
}

// A Welcome answers a Hello.
type Welcome struct {
	Version   int           `json:"version"` // the one that both will speak
	Features  []string      `json:"features"`
	Heartbeat time.Duration `json:"heartbeat"`
	// Refused says why the server is about to close the link, if it is.
	Refused string `json:"refused,omitempty"`
}

// A Report is all that an agent has. It is sent when the link opens, and again
// whenever the agent's keepers change.
//
// A keeper that is not listed is dead and its processes have been killed, so
// whether it started a run can no longer be known.
type Report struct {
	Facts fleet.Facts `json:"facts"`
	// Boot is new at each start of the machine.
	Boot    string   `json:"boot"`
	Keepers []Keeper `json:"keepers"`
	// Members are all of a cluster's.
	Members []fleet.Member `json:"members,omitempty"`
}

// A Keeper is one keeper's part of a Report. It lists every run that it was
// given and whose outcome has not been acknowledged.
type Keeper struct {
	ID string `json:"id"`
	// Current marks the one keeper that takes new runs. Any other will never
	// start a run that it does not list, so such a run may be given to the current one.
	Current  bool            `json:"current,omitempty"`
	Live     []LiveRun       `json:"live,omitempty"`
	Outcomes []fleet.Outcome `json:"outcomes,omitempty"`
	// Ended describes the runs of those outcomes, as they were when they were live.
	Ended []LiveRun `json:"ended,omitempty"`
}

// A LiveRun is a run that has not ended.
type LiveRun struct {
	Run     string          `json:"run"`
	Request fleet.Resources `json:"request,omitzero"`
	Status  *fleet.Status   `json:"status,omitempty"` // of an instance that has started
	Origin  *fleet.Origin   `json:"origin,omitempty"` // as in its Assignment
	Pod     string          `json:"pod,omitempty"`
	Member  string          `json:"member,omitempty"`
}

// Orders are what one commit asks of an agent. They are carried out in the
// order of the fields.
type Orders struct {
	Stamp    fleet.Stamp    `json:"stamp"`
	Settings *Settings      `json:"settings,omitempty"` // with every answer to a Report, and on a change
	Ack      []Ack          `json:"ack,omitempty"`
	Start    []Assignment   `json:"start,omitempty"`
	Post     []Post         `json:"post,omitempty"`
	Stop     []Stop         `json:"stop,omitempty"`
	Recall   []Stop         `json:"recall,omitempty"` // runs that are ahead, which are to stop only if they have not started
	Calls    []fleet.Call   `json:"calls,omitempty"`
	Cluster  *ClusterOrders `json:"cluster,omitempty"`
	// Check asks for a health check that starts after these orders arrive.
	// With no command set, nothing answers it.
	Check bool `json:"check,omitempty"`
}

// An Ack says that a run's outcome is committed, so its keeper may forget it.
type Ack struct {
	Run    string       `json:"run"`
	Action fleet.Action `json:"action"` // for its scratch folder
	// Leftovers, with Delete, spares the new or changed files that were not sent.
	Leftovers bool `json:"leftovers,omitempty"`
}

// An Assignment gives a run to one keeper. No other may start it, and that
// keeper ignores it if it knows the run already, but for an instance's bulletin.
type Assignment struct {
	Run    string        `json:"run"`
	Keeper string        `json:"keeper"`
	Launch fleet.Launch  `json:"launch"`
	Origin *fleet.Origin `json:"origin,omitempty"`
	// Behind is a run that must first succeed under the same keeper, and soon. Otherwise this one's outcome is Recalled.
	Behind string `json:"behind,omitempty"`
	// Fault is set by the agent, and says why the run is to fail without starting.
	Fault string `json:"fault,omitempty"`
}

// A Post replaces an instance's bulletin.
type Post struct {
	Run string `json:"run"`
	fleet.Bulletin
}

// A Stop ends a run. If its keeper does not know the run, the run never
// starts, and its outcome is Stopped all the same.
type Stop struct {
	Run    string `json:"run"`
	Keeper string `json:"keeper"`
}

// Settings are the site's settings that bear on a node.
type Settings struct {
	// KillAfter is the time between SIGTERM and SIGKILL.
	KillAfter time.Duration `json:"kill_after"`
	// StuckAfter is how long a run may outlast SIGKILL before it is given up.
	StuckAfter time.Duration `json:"stuck_after"`
	// MaxOutput caps the output that is kept of one run: its head and its tail.
	MaxOutput fleet.Bytes `json:"max_output"`
	// MaxAttachedOutput takes the place of MaxOutput for a run whose output is being passed on, until KeepScratch after its end.
	MaxAttachedOutput fleet.Bytes `json:"max_attached_output,omitempty"`
	// Tail is how much of a failed run's output goes into its evidence.
	Tail fleet.Bytes `json:"tail"`
	// KeepScratch and MaxScratch bound the age and number of retained scratch folders.
	KeepScratch time.Duration `json:"keep_scratch"`
	MaxScratch  int           `json:"max_scratch"`
	// MaxLeftovers bounds the size of the files that are spared in other scratch folders, also for KeepScratch.
	MaxLeftovers fleet.Bytes `json:"max_leftovers"`
	// KeepOutput bounds the age of an ended run's output.
	KeepOutput time.Duration `json:"keep_output"`
	Health     HealthCheck   `json:"health,omitzero"`
	Ports      PortRange     `json:"ports,omitzero"`
	Kubernetes Kubernetes    `json:"kubernetes,omitzero"`
	Files      Files         `json:"files,omitzero"`
}

// Files are the settings of jobs' inputs and outputs.
type Files struct {
	fleet.FileLimits
	Cache       fleet.Bytes `json:"cache"` // of inputs, on each node
	HelperImage string      `json:"helper_image"`
}

// A PortRange is the ports from which instances get theirs.
type PortRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// A HealthCheck is the site's test of a node, which exits 0 if the node is sound.
type HealthCheck struct {
	Command  []string      `json:"command,omitempty"` // empty for no check
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
}

// Health is the result of one health check.
type Health struct {
	Passed bool `json:"passed,omitempty"`
	// Broken is set when the command could not be run at all, which says nothing of the node.
	Broken bool `json:"broken,omitempty"`
	// Reason is one short line that says why it did not pass.
	Reason string `json:"reason,omitempty"`
}

// A Read asks for a run's output from an offset on. Each gets one Output, so
// a slow reader holds up nobody else.
type Read struct {
	ID  uint64 `json:"id"`
	Run string `json:"run"`
	// Console makes Run a guest's id, and asks for its console log. An Offset below 0 is then for the end of it.
	Console bool  `json:"console,omitempty"`
	Offset  int64 `json:"offset"` // counts bytes printed, on both streams together
	// Wait is how long to wait when a live run has printed nothing new.
	Wait time.Duration `json:"wait,omitempty"`
	// Leftovers asks for the files that the run has left on its node, in place of its output.
	Leftovers *LeftoversRequest `json:"leftovers,omitempty"`
}

// A LeftoversRequest has an agent PUT a run's leftovers to LeftoversPath, as a gzipped tar.
type LeftoversRequest struct {
	Ticket string `json:"ticket"`
	// WithSent adds the files that the job asked for, since the server does not have them all.
	WithSent bool `json:"with_sent,omitempty"`
	// Unlisted asks for all of the scratch folder of a run whose keeper died before it could list the files. The run had no secrets.
	Unlisted bool `json:"unlisted,omitempty"`
	// HadInput says, of such a run, that it worked in a copy of its job's input.
	HadInput bool `json:"had_input,omitempty"`
}

// MaxOutputBytes bounds the data in one Output.
const MaxOutputBytes = 256 << 10

// An Output answers a Read.
type Output struct {
	ID uint64 `json:"id"`
	// Skipped counts the bytes between the offset and the first piece that the cap dropped.
	Skipped int64   `json:"skipped,omitempty"`
	Pieces  []Piece `json:"pieces,omitempty"`
	Next    int64   `json:"next"`           // the offset to read from next
	Done    bool    `json:"done,omitempty"` // the run has ended, and this is the last of its output
	// Sending is set when the leftovers that were asked for are on their way, and NoLeftovers when the node has none.
	Sending     bool `json:"sending,omitempty"`
	NoLeftovers bool `json:"no_leftovers,omitempty"`
	// Gone is set when the node has neither the run nor any output of it.
	Gone  bool   `json:"gone,omitempty"`
	Error string `json:"error,omitempty"`
}

// A Piece is a stretch of output from one stream.
type Piece struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}
