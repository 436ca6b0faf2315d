package gate

import (
	"context"
	"crypto/sha256"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxKnown bounds the credentials whose users are remembered.
	maxKnown = 100_000
	// rebuff holds a refusal back, so that a client which tries again at once costs little.
	rebuff = time.Second
)

// Requests admits HTTP requests by who sends them: a user, an agent, or else an address.
type Requests struct {
	gate Gate
	mu   sync.Mutex
	// users only chooses lanes, before a request has cost a read of the database. It lets nobody in.
	users map[[sha256.Size]byte]string
}

// NewRequests leaves one party half of the database's connections, at most.
func NewRequests() *Requests {
	return &Requests{
		gate:  Gate{Limits: Limits{Active: 8, Queued: 256, Open: 4096, Patience: 10 * time.Second, Turn: 2 * time.Second}},
		users: make(map[[sha256.Size]byte]string),
	}
}

type admissionKey struct{}

type admission struct {
	*Pass
	of         *Requests
	credential [sha256.Size]byte
}

// Admit waits for a request's turn. It returns a context for the request, and what must be called at its end.
func (q *Requests) Admit(ctx context.Context, r *http.Request) (admitted context.Context, leave func(), err error) {
	a := &admission{of: q, credential: sha256.Sum256([]byte(r.Header.Get("Authorization") + "\n" + r.Header.Get("X-Auth-Token") + "\n" + r.Header.Get("Cookie")))}
	if a.Pass, err = q.gate.Enter(ctx, q.partyOf(r, a.credential)); err != nil {
		select {
		case <-time.After(rebuff):
		case <-ctx.Done():
		}
		return nil, nil, err
	}
	return context.WithValue(ctx, admissionKey{}, a), a.Leave, nil
}

func (q *Requests) partyOf(r *http.Request, credential [sha256.Size]byte) string {
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		return "agent " + r.TLS.VerifiedChains[0][0].Subject.CommonName
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if user, known := q.users[credential]; known {
		return "user " + user
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// Identify says whose a request has turned out to be, so that the next with its credentials takes that user's lane.
func Identify(ctx context.Context, user string) {
	if a, admitted := ctx.Value(admissionKey{}).(*admission); admitted && user != "" {
		a.of.mu.Lock()
		defer a.of.mu.Unlock()
		if len(a.of.users) >= maxKnown {
			clear(a.of.users)
		}
		a.of.users[a.credential] = user
	}
}

// StepAside lets a party's other requests go ahead of one that is about to wait.
func StepAside(ctx context.Context) {
	if a, admitted := ctx.Value(admissionKey{}).(*admission); admitted {
		a.StepAside()
	}
}

// Resume has a request that has waited take a turn before it does more. Thousands may wake for one commit.
func Resume(ctx context.Context) {
	if a, admitted := ctx.Value(admissionKey{}).(*admission); admitted {
		a.Resume(ctx)
	}
}
