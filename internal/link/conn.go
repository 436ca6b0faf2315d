package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// Path is the route on which agents open their links.
const Path = "/link"

// Protocol is offered in a link's TLS handshake, so that the server can tell agents from people before it has spent anything.
const Protocol = "ostler-link"

const (
	// OpeningTimeout bounds each step before the heartbeat's period is agreed.
	OpeningTimeout = 10 * time.Second
	// MissedHeartbeats is how many periods of silence end a link.
	MissedHeartbeats = 3
	// maxMessage leaves room for a report of a thousand failed runs with their tails.
	maxMessage = 128 << 20
	// maxQueued ends a link whose peer does not read. The next one makes up for what was lost.
	maxQueued = 1 << 14
	// flushTimeout bounds how long a closing link tries to send what is queued.
	flushTimeout = time.Second
)

// ErrRevoked reports that the server no longer accepts the agent's certificate.
var ErrRevoked = errors.New("the server no longer accepts this agent")

// serversHeader is api.ServersHeader.
const serversHeader = "Ostler-Servers"

// Elsewhere is the answer of a server that takes no link now, and is one of several.
type Elsewhere struct {
	Servers []string
	Led     bool // by the first of them
}

func (e *Elsewhere) Error() string {
	if e.Led {
		return "it stands by, and " + e.Servers[0] + " leads"
	}
	return "it takes no link at the moment"
}

// A Conn is one end of a link, which receives In and sends Out.
type Conn[In, Out any] struct {
	ws     *websocket.Conn
	ctx    context.Context
	cancel context.CancelFunc
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	queue   []Out
	closing bool
}

// An AgentConn is the agent's end of a link.
type AgentConn = Conn[FromServer, FromAgent]

// A ServerConn is the server's end.
type ServerConn = Conn[FromAgent, FromServer]

// Dial opens a link to the server at a host and port.
func Dial(ctx context.Context, address string, config *tls.Config) (*AgentConn, error) {
	dialling, cancel := context.WithTimeout(ctx, OpeningTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: config.Clone()}
	dialer.Config.NextProtos = []string{Protocol, "http/1.1"}
	// A transport's own handshake would offer no protocol for a WebSocket, and would outlast the request.
	transport := &http.Transport{DialTLSContext: func(_ context.Context, network, address string) (net.Conn, error) {
		return dialer.DialContext(dialling, network, address)
	}}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ws, resp, err := websocket.Dial(dialling, "wss://"+address+Path, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	switch {
	case resp != nil && resp.StatusCode == http.StatusForbidden:
		return nil, ErrRevoked
	case resp != nil && resp.StatusCode == http.StatusTooManyRequests, isPutOff(err):
		return nil, ErrBusy
	case err != nil && resp != nil && resp.Header.Get(serversHeader) != "":
		return nil, &Elsewhere{Servers: strings.Split(resp.Header.Get(serversHeader), ","), Led: resp.StatusCode == http.StatusTemporaryRedirect}
	case err != nil:
		return nil, err
	}
	return newConn[FromServer, FromAgent](ctx, ws), nil
}

// isPutOff reports whether the server has ended a handshake as it does when too many wait. crypto/tls gives the alert only as text.
func isPutOff(err error) bool {
	remote, ok := errors.AsType[*net.OpError](err)
	return ok && remote.Op == "remote error" && remote.Err.Error() == "tls: internal error"
}

// Accept opens the link that a request asks for.
func Accept(ctx context.Context, w http.ResponseWriter, r *http.Request) (*ServerConn, error) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	return newConn[FromAgent, FromServer](ctx, ws), nil
}

func newConn[In, Out any](ctx context.Context, ws *websocket.Conn) *Conn[In, Out] {
	ws.SetReadLimit(maxMessage)
	c := &Conn[In, Out]{ws: ws, wake: make(chan struct{}, 1), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(ctx)
	go c.sendQueued()
	return c
}

// Receive returns the next message. Silence for the whole timeout ends the link.
func (c *Conn[In, Out]) Receive(timeout time.Duration) (In, error) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	silence := time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()
	var message In
	var data []byte
	_, r, err := c.ws.Reader(ctx)
	if err == nil {
		// A large message on a slow link is not silence.
		data, err = io.ReadAll(progress{r, func() { silence.Reset(timeout) }})
	}
	switch {
	case err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return message, fmt.Errorf("nothing was heard for %s", timeout)
	case errors.Is(err, websocket.ErrMessageTooBig):
		return message, err
	case err != nil:
		return message, errors.New("the link was closed")
	}
	return message, json.Unmarshal(data, &message)
}

// A progress is a reader that tells whenever it has got further.
type progress struct {
	io.Reader
	made func()
}

func (p progress) Read(into []byte) (int, error) {
	const stride = 32 << 10 // the reader beneath returns only when it has filled what it is given
	defer p.made()
	return p.Reader.Read(into[:min(len(into), stride)])
}

// Beat sends an empty message at every period, until the link ends.
func (c *Conn[In, Out]) Beat(period time.Duration) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			c.Send(*new(Out))
		case <-c.done:
			return
		}
	}
}

// Send queues a message, which must not be changed afterwards. It never
// blocks, so a peer that is slow to read holds up nobody else.
func (c *Conn[In, Out]) Send(message Out) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) >= maxQueued {
		c.cancel()
	} else if !c.closing {
		c.queue = append(c.queue, message)
		c.signal()
	}
}

// Close ends the link once what is queued has been sent. It never blocks.
func (c *Conn[In, Out]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.closing = true
		c.signal()
		time.AfterFunc(flushTimeout, c.cancel)
	}
}

// Done is closed when the link has ended.
func (c *Conn[In, Out]) Done() <-chan struct{} { return c.done }

// Shutdown closes the link and waits until it has ended.
func (c *Conn[In, Out]) Shutdown() {
	c.Close()
	<-c.done
}

func (c *Conn[In, Out]) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Conn[In, Out]) sendQueued() {
	defer close(c.done)
	defer func() { _ = c.ws.CloseNow() }()
	defer c.cancel()
	for closing := false; !closing; {
		select {
		case <-c.wake:
		case <-c.ctx.Done():
			return
		}
		var queue []Out
		c.mu.Lock()
		queue, c.queue, closing = c.queue, nil, c.closing
		c.mu.Unlock()
		for _, message := range queue {
			data, err := json.Marshal(message)
			if err != nil || c.ws.Write(c.ctx, websocket.MessageText, data) != nil {
				return
			}
		}
	}
}
