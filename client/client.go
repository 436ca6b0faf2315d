// Package client is the Go client of ostler's native API.
//
// Every write carries an idempotency key, and is sent again if its reply is
// lost, so it takes effect once. A refusal is returned as an *api.Error, and a
// server that does not answer as an *UnreachableError.
package client

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

const (
	// retryFor is how long a write whose fate is unknown is sent again. It outlasts a restart of the server.
	retryFor = 30 * time.Second
	// longPoll is how long the server is asked to hold a request that waits for a change.
	longPoll = 20 * time.Second
	// replyTimeout tells a frozen server from a slow one.
	replyTimeout = longPoll + 25*time.Second
	// handshakeTimeout is how long a server has to prove who it is.
	handshakeTimeout = 10 * time.Second

	firstPause, longestPause = 25 * time.Millisecond, time.Second

	doubtRemedy  = "the request may have taken effect; look before you repeat it, or repeat it with the idempotency key "
	foreignCode  = "internal"
	maxRedirects = 10
)

// A Client talks to one site. It is safe for concurrent use.
type Client struct {
	// OnOutage, if set, is called when a request that will be tried again first fails.
	OnOutage func(error)

	// OnServers, if set, is called with a profile's SiteID and Servers when they change, perhaps from several goroutines.
	OnServers func(siteID string, servers []string)

	roster roster
	token  string
	http   *http.Client
}

// New returns a client for the site that a profile describes.
func New(p Profile) (*Client, error) {
	tlsConfig, err := p.check()
	if err != nil {
		return nil, err
	}
	c := newClient(p.dialledURL(), p.Token, tlsConfig, http.ProxyFromEnvironment)
	if p.checksLoopback() {
		c.roster.loopback = strings.TrimRight(p.URL, "/")
	}
	c.roster.plain = strings.HasPrefix(p.URL, "http:") && tlsConfig.RootCAs == nil
	c.roster.learn(p.SiteID, strings.Join(p.Servers, ","))
	c.roster.header = "" // so that OnServers hears of the first that a server gives
	return c, nil
}

// NewDirect returns a client that trusts whom config does, and uses no proxy.
func NewDirect(url, token string, config *tls.Config) *Client {
	return newClient(url, token, config, nil)
}

// NewWithTransport returns a client whose requests go through the given transport, which sees to their credentials.
func NewWithTransport(url string, transport http.RoundTripper) *Client {
	url = strings.TrimRight(url, "/")
	return &Client{roster: roster{given: url, current: url}, http: &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get(api.ServersHeader) != "" && next.Response.StatusCode == http.StatusTemporaryRedirect || len(via) >= maxRedirects {
			return http.ErrUseLastResponse // a standby's, which would be followed without the token
		}
		return nil
	}}}
}

func newClient(base, token string, config *tls.Config, proxy func(*http.Request) (*url.URL, error)) *Client {
	c := NewWithTransport(base, &http.Transport{
		Proxy:                 proxy,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   handshakeTimeout,
		ResponseHeaderTimeout: replyTimeout,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       time.Minute,
	})
	c.token = strings.TrimSpace(token)
	return c
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }
