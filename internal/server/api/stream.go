package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	streamType = "text/event-stream"
	streamPage = 500
	// keepAlive keeps an idle stream within what proxies usually allow.
	keepAlive = 15 * time.Second
	// streamStall ends a stream that is not being read. Its client can resume.
	streamStall = time.Minute
)

func (h *handler) streamRoutes() {
	spec := h.declare(operation{"stream-events", "GET /events/stream", fleet.RoleViewer, "Follow the event log, as Server-Sent Events"})
	spec.Description = "Each message has an event as its data, and that event's cursor as its id. A keep-alive has only an id. " +
		"If the stream cannot go on, as when its token is revoked or expires, its last message is named error, and has an Error as its data."
	event := h.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.Event](), true, "")
	spec.Responses = map[string]*huma.Response{
		"200": {Description: "OK", Content: map[string]*huma.MediaType{streamType: {Schema: &huma.Schema{Type: huma.TypeArray, Items: event}}}},
	}
	huma.Register(h.api, spec, func(ctx context.Context, in *streamQuery) (*huma.StreamResponse, error) {
		s, err := h.openStream(ctx, ctx.Value(callerKey{}).(caller), in)
		if err != nil {
			return nil, h.explain(ctx, err)
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, s.w = humago.Unwrap(ctx)
			s.serve(ctx.Context())
		}}, nil
	})
}

type streamQuery struct {
	After       string `query:"after" doc:"A cursor, or 0 for the beginning. Without it, the stream starts now."`
	LastEventID string `header:"Last-Event-ID" doc:"A cursor. It overrides after, since a client that reconnects sends its first URL again."`
	About
}

// A stream is one client's place in the log. It holds no events, so a slow client costs nothing.
type stream struct {
	*handler
	token  fleet.Token
	filter store.EventFilter
	after  string
	w      http.ResponseWriter
}

// openStream refuses what it can while there is still a status to refuse with.
func (h *handler) openStream(ctx context.Context, c caller, in *streamQuery) (*stream, error) {
	filter, err := h.eventFilter(ctx, c, in.About, streamPage)
	if err != nil {
		return nil, err
	}
	head, err := read(ctx, h, store.ReadHead)
	if err != nil {
		return nil, err
	}
	seq, err := parseCursor(cmp.Or(in.LastEventID, in.After, cursor(head.Stamp, head.LastEvent)), head)
	// The cursor is written afresh, since it is sent back as an id.
	return &stream{handler: h, token: c.Token, filter: filter, after: cursor(head.Stamp, seq)}, err
}

func (s *stream) serve(ctx context.Context) {
	s.w.Header().Set("Content-Type", streamType)
	s.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if err := s.follow(ctx); err != nil && ctx.Err() == nil {
		s.send(fmt.Appendf(nil, "event: error\ndata: %s\n\n", jsonLine(s.explain(ctx, err))))
	}
}

// follow returns nil when the client has gone.
func (s *stream) follow(ctx context.Context) error {
	changed, stop := s.Writer.Watch(control.TopicEvents) // a revocation is an event too
	defer stop()
	beat := time.NewTicker(keepAlive)
	defer beat.Stop()
	var expired <-chan time.Time
	if !s.token.Expires.IsZero() {
		expired = time.After(time.Until(s.token.Expires))
	}
	for live := s.sendPlace(); live; {
		gate.Resume(ctx)
		page, err := read(ctx, s.handler, s.nextPage)
		if gate.StepAside(ctx); err != nil {
			return err
		}
		if s.after = page.Next; !s.sendEvents(page.Events) {
			break
		} else if len(page.Events) == streamPage {
			continue
		}
		select {
		case <-changed:
		case <-expired:
		case <-beat.C:
			live = s.sendPlace()
		case <-ctx.Done():
			live = false
		}
	}
	return nil
}

// nextPage checks the token in the same snapshot, so that nothing from after its revocation is sent.
func (s *stream) nextPage(r store.Reader) (api.EventPage, error) {
	if known, err := store.HasToken(r, s.token.ID); err != nil {
		return api.EventPage{}, err
	} else if !known || s.token.Expired(time.Now()) {
		return api.EventPage{}, fleet.Refuse(fleet.Unauthenticated, "the token has expired, or has been revoked").Try("resume with another, from the last id")
	}
	return eventPage(r, s.filter, s.after, "")
}

// sendPlace is the keep-alive. Its id lets a client resume although it has had no event yet.
func (s *stream) sendPlace() bool { return s.send(fmt.Appendf(nil, "id: %s\n\n", s.after)) }

func (s *stream) sendEvents(events []api.Event) bool {
	var text bytes.Buffer
	for _, e := range events {
		fmt.Fprintf(&text, "id: %s\ndata: %s\n\n", e.Cursor, jsonLine(e))
	}
	return len(events) == 0 || s.send(text.Bytes())
}

// send reports whether the client is still there.
func (s *stream) send(text []byte) bool {
	conn := http.NewResponseController(s.w)
	_ = conn.SetWriteDeadline(time.Now().Add(streamStall))
	defer func() { _ = conn.SetWriteDeadline(time.Time{}) }()
	_, err := s.w.Write(text)
	return err == nil && conn.Flush() == nil
}

func jsonLine[T api.Event | *api.Error](value T) []byte {
	text, _ := json.Marshal(value) // neither type can fail
	return text
}
