package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// KnownServersFolder is where in the home the command line keeps what it has learnt of sites' servers.
const KnownServersFolder = "known-servers"

const (
	// probeTimeout is how long a server has to say whether it leads.
	probeTimeout = 2 * time.Second
	// suspectAfter is how long a request may go unanswered before the other servers are asked whether one of them has taken over.
	suspectAfter = 2 * time.Second

	leadingPath = "/health?leader=true"
)

var errOvertaken = errors.New("another server has taken over")

// Servers lists the site's servers, the leader first.
func (c *Client) Servers(ctx context.Context) ([]api.Server, error) {
	return get[[]api.Server](ctx, c, "/servers", nil)
}

// ForgetServer forgets a silent server, by its address or its id.
func (c *Client) ForgetServer(ctx context.Context, ref string) (api.Server, error) {
	return write[api.Server](ctx, c, http.MethodDelete, "/servers"+segment(ref), nil)
}

// A roster is the URLs at which a site may answer.
type roster struct {
	given string
	plain bool // there is no CA, so a server on loopback is reached without TLS
	// loopback is the http URL of a server on this machine, if given is that URL with TLS added.
	loopback string

	mu      sync.Mutex
	current string
	site    string
	header  string // from which others came
	others  []string
}

func (r *roster) url() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// shown returns one of the URLs as people and browsers know it.
func (r *roster) shown(url string) string {
	if r.loopback != "" && url == r.given {
		return r.loopback
	}
	return url
}

// all returns none if there is only one.
func (r *roster) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.others) == 0 {
		return nil
	}
	return append([]string{r.given}, r.others...)
}

// knows reports whether a reply is from one of the site's servers. Another site may have taken the address of one that has gone.
func (r *roster) knows(resp *http.Response) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	site := resp.Header.Get(api.SiteHeader)
	return site != "" && (r.site == "" || r.site == site)
}

// learn takes the values of api.SiteHeader and api.ServersHeader, and returns the addresses if they are news.
func (r *roster) learn(site, header string) (addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if header == "" || header == r.header {
		return nil
	}
	r.site, r.header, r.others = site, header, nil
	for address := range strings.SplitSeq(header, ",") {
		address = strings.TrimSpace(address)
		host, _, err := net.SplitHostPort(address)
		if err != nil || strings.ContainsAny(address, "/@?# ") {
			continue
		}
		addresses = append(addresses, address)
		base := "https://" + address
		if ip, _ := netip.ParseAddr(host); r.plain && (ip.IsLoopback() || host == "localhost") {
			base = "http://" + address
		}
		if !strings.HasSuffix(r.given, "://"+address) {
			r.others = append(r.others, base)
		}
	}
	return addresses
}

func (c *Client) noteServers(resp *http.Response) {
	site := resp.Header.Get(api.SiteHeader)
	if addresses := c.roster.learn(site, resp.Header.Get(api.ServersHeader)); addresses != nil && c.OnServers != nil {
		c.OnServers(site, addresses)
	}
}

// seek asks servers whether they lead, and turns to the first that does. It shows no token. answered is false if none is there.
func (c *Client) seek(ctx context.Context, urls []string) (leader string, answered bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		url    string
		status int
	}
	answers := make(chan answer, len(urls))
	for _, base := range urls {
		go func() { answers <- answer{base, c.probe(ctx, base)} }()
	}
	for range urls {
		a := <-answers
		if answered = answered || a.status != 0; a.status == http.StatusOK {
			c.roster.mu.Lock()
			defer c.roster.mu.Unlock()
			c.roster.current = a.url
			return a.url, true
		}
	}
	return "", answered
}

// probe returns 0 for anything but one of a site's servers. One that is too slow may be that, with a fleet at its door.
func (c *Client) probe(ctx context.Context, base string) (status int) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+api.Prefix+leadingPath, nil)
	if err != nil {
		return 0
	}
	resp, err := c.http.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return http.StatusGatewayTimeout
	} else if err != nil {
		return 0
	}
	defer resp.Body.Close()
	if !c.roster.knows(resp) {
		return 0
	}
	c.noteServers(resp)
	return resp.StatusCode
}

// watch returns a context that ends if the server at base is replaced. A frozen one accepts requests, and never fails them.
func (c *Client) watch(ctx context.Context, base string) (watched context.Context, stop func()) {
	if c.roster.all() == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(suspectAfter, func() {
		for tick := time.Tick(suspectAfter); ctx.Err() == nil; <-tick {
			// One server may have several addresses, so it is the silence of this one that counts.
			if c.probe(ctx, base) == http.StatusOK {
				continue
			}
			if leader, _ := c.seek(ctx, slices.DeleteFunc(c.roster.all(), func(url string) bool { return url == base })); leader != "" {
				cancel(errOvertaken)
			}
		}
	})
	return ctx, func() { timer.Stop(); cancel(nil) }
}
