package server

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/api"
)

// onlyByName keeps out a page whose own host name has been pointed at loopback. Over TLS, the certificate does that.
// A program that shows a token may use any name, as it does behind a proxy, since such a page has none to show.
func onlyByName(names []string, native api.Handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil || isOwnName(r.Host, names) || r.Header.Get("Origin") == "" && native.HasToken(r) {
			next.ServeHTTP(w, r)
			return
		}
		native.Refuse(w, r, fleet.Refuse(fleet.Forbidden, "the server does not answer to the name %.200q", r.Host).
			Try("use its address, or start it with that name in --advertise"))
	})
}

func isOwnName(host string, names []string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(strings.Trim(host, "[]"), ".")
	return host == "" || net.ParseIP(host) != nil || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) })
}
