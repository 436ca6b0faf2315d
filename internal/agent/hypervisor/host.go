// Package hypervisor carries out the server's calls on a node's guests.
//
// It decides nothing and keeps no record of its own: libvirt and the guests'
// folders are the state, so an agent can be killed at any moment, and the next
// one surveys what is there.
package hypervisor

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A Config says how to run a Host.
type Config struct {
	Dir       string // the agent's folder
	Connect   func(ctx context.Context) (Driver, error)
	Transport Transport
	// Around, if set, is called just before a call is carried out, and just after, before its reply is sent. It may block.
	Around func(call fleet.Call, done bool)
	Log    *slog.Logger
}

// A Host is a node's side of its guests.
type Host struct {
	config Config
	guests string // the folder of their folders
	cache  *blob.Cache
	ctx    context.Context
	cancel context.CancelFunc
	tried  chan struct{}  // closed once libvirt has first answered, or failed to
	busy   sync.WaitGroup // all that Close waits for, which is everything but Around

	// sending is held from taking a survey until it is sent, so that surveys are in order.
	sending sync.Mutex
	send    *func(link.FromAgent) // nil while nobody watches

	mu       sync.Mutex
	conn     *connection // nil while libvirt does not answer
	instance string
	trouble  string
	latest   map[string]*task // by guest
}

// Open returns a Host, which keeps trying to reach libvirt until it is closed.
func Open(config Config) (*Host, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	h := &Host{config: config, guests: filepath.Join(dir, "guests"), tried: make(chan struct{}), latest: make(map[string]*task)}
	h.cache, err = blob.OpenCache(filepath.Join(dir, "images"))
	if err := errors.Join(err, makePassable(h.guests)); err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot make the folders for guests: %s", err).Try("choose a --dir that this user may write")
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.busy.Go(h.stayConnected)
	h.busy.Go(h.keepTidy)
	return h, nil
}

// Close cuts all calls short. Guests go on. Once it has returned, nothing more is done or sent.
func (h *Host) Close() {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.busy.Wait()
}

// whileOpen calls fn unless the Host is closed, and makes Close wait for it.
func (h *Host) whileOpen(fn func()) {
	h.mu.Lock()
	if h.ctx.Err() != nil {
		h.mu.Unlock()
		return
	}
	h.busy.Add(1)
	h.mu.Unlock()
	defer h.busy.Done()
	fn()
}

// Watch sends a survey, and then replies and further surveys, until ctx ends. Calls go on after it.
func (h *Host) Watch(ctx context.Context, send func(link.FromAgent)) {
	h.whileOpen(func() {
		h.sending.Lock()
		defer h.sending.Unlock()
		if ctx.Err() == nil { // or it might take the place of a later link
			h.send = &send
			h.survey(nil)
		}
	})
	select {
	case <-ctx.Done():
	case <-h.ctx.Done():
	}
	h.sending.Lock()
	defer h.sending.Unlock()
	if h.send == &send {
		h.send = nil
	}
}

// publish sends a survey, with a reply if there is one.
func (h *Host) publish(reply *fleet.Reply) {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.survey(reply)
}

func (h *Host) survey(reply *fleet.Reply) {
	h.mu.Lock()
	conn, survey := h.conn, fleet.Survey{Instance: h.instance, Trouble: h.trouble}
	h.mu.Unlock()
	if h.send == nil || survey.Instance == "" {
		return
	}
	if conn == nil {
		reply = nil
	} else {
		var err error
		if survey.Domains, err = conn.list(); err == nil {
			survey.Folders, err = h.folders()
		}
		if err != nil {
			conn.lose(err) // which is then reported as trouble
			return
		}
	}
	if h.ctx.Err() == nil {
		(*h.send)(link.FromAgent{Survey: &survey, Reply: reply})
	}
}

func (h *Host) folders() (ids []string, err error) {
	entries, err := os.ReadDir(h.guests)
	for _, e := range entries {
		if e.IsDir() && nameSyntax().MatchString(e.Name()) {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}
