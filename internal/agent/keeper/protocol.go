package keeper

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Version is that of the protocol between an agent and a keeper. Only a keeper
// of the agent's own version is given new runs. So a new version may change how
// runs start, but must still let an agent greet, post, stop, await and acknowledge as
// every earlier one did. A reader ignores fields that it does not know.
const Version = 6

// Orders are one message to a keeper, carried out in the order of the fields.
type Orders struct {
	Host     *Host             `json:"host,omitempty"`     // before the first Start
	Settings *link.Settings    `json:"settings,omitempty"` // likewise
	Ack      []string          `json:"ack,omitempty"`
	Start    []link.Assignment `json:"start,omitempty"`
	Post     []link.Post       `json:"post,omitempty"`
	Stop     []string          `json:"stop,omitempty"`
	Recall   []string          `json:"recall,omitempty"`
	Await    *Await            `json:"await,omitempty"`
	// Ping asks for a message in return, which shows that the keeper is carrying out its orders.
	Ping bool `json:"ping,omitempty"`
}

// A Host is what an agent gives to every run that it starts.
type Host struct {
	Env     []string `json:"env"`
	OwnEnv  []string `json:"own_env"`           // for trusted runs, in place of Env
	Account *Account `json:"account,omitempty"` // nil for the keeper's own
	Scratch string   `json:"scratch"`           // the folder that holds scratch folders
	Output  string   `json:"output"`            // the folder that holds output
	Data    string   `json:"data"`              // the folder that holds data folders
	// Inputs and Outputs are where the agent puts and finds runs' files, each named by its run.
	Inputs  string `json:"inputs"`
	Outputs string `json:"outputs"`
}

// An Await asks to be told, once, when a run has stored output beyond an offset.
type Await struct {
	Run    string `json:"run"`
	Offset int64  `json:"offset"`
}

// News is one message from a keeper.
type News struct {
	Hello   *Hello          `json:"hello,omitempty"`   // the first, and only the first
	Earlier []fleet.Outcome `json:"earlier,omitempty"` // those that have waited to go with Outcome
	Outcome *fleet.Outcome  `json:"outcome,omitempty"`
	Changed *link.LiveRun   `json:"changed,omitempty"` // an instance has a new status
	Printed string          `json:"printed,omitempty"` // the run, in answer to an Await
	Pong    bool            `json:"pong,omitempty"`    // in answer to a Ping
}

// A Hello is all that a keeper has, once it has finished with the last agent.
type Hello struct {
	Version   int             `json:"version"`
	Live      []link.LiveRun  `json:"live,omitempty"`
	Outcomes  []fleet.Outcome `json:"outcomes,omitempty"`
	Ended     []link.LiveRun  `json:"ended,omitempty"`   // as in link.Keeper
	Cgroups   string          `json:"cgroups,omitempty"` // as in fleet.Facts
	NoCgroups string          `json:"no_cgroups,omitempty"`
}

// A Conn is an agent's end of a connection to a keeper.
type Conn = conn[News, Orders]

// A conn carries JSON both ways. Sending only queues, so a peer that has
// stopped reading holds up nothing.
type conn[In, Out any] struct {
	socket  *net.UnixConn
	decoder *json.Decoder

	mu      sync.Mutex
	changed sync.Cond
	queue   []Out
	hungUp  bool
	writer  sync.WaitGroup
}

func newConn[In, Out any](socket *net.UnixConn) *conn[In, Out] {
	c := &conn[In, Out]{socket: socket, decoder: json.NewDecoder(socket)}
	c.changed.L = &c.mu
	c.writer.Go(c.write)
	return c
}

// Receive waits for the next message. One that was cut short is an error.
func (c *conn[In, Out]) Receive() (In, error) {
	var in In
	err := c.decoder.Decode(&in)
	return in, err
}

// Send queues a message. If it cannot be delivered, Receive fails in due course.
func (c *conn[In, Out]) Send(out Out) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.hungUp {
		c.queue = append(c.queue, out)
		c.changed.Signal()
	}
}

// HangUp tells the peer, after all that is queued, that no more will come. It
// gives the peer until the deadline to take that in and close its own end.
func (c *conn[In, Out]) HangUp(deadline time.Time) {
	_ = c.socket.SetDeadline(deadline)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hungUp = true
	c.changed.Signal()
}

// Close drops the connection, and whatever is still queued.
func (c *conn[In, Out]) Close() {
	c.HangUp(time.Now())
	c.socket.Close()
	c.writer.Wait()
}

func (c *conn[In, Out]) write() {
	defer func() { _ = c.socket.CloseWrite() }()
	encoder := json.NewEncoder(c.socket)
	for {
		c.mu.Lock()
		for len(c.queue) == 0 && !c.hungUp {
			c.changed.Wait()
		}
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, out := range batch {
			if encoder.Encode(out) != nil {
				return
			}
		}
	}
}
