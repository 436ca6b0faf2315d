package server

import (
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
)

func TestEndpoint(t *testing.T) {
	own := []string{"192.0.2.1", "host"}
	for _, tt := range []struct {
		ip        string
		opts      Options
		url       string
		addresses []string
	}{
		{"127.0.0.1", Options{}, "http://127.0.0.1:7", []string{"127.0.0.1:7"}},
		{"::1", Options{}, "http://[::1]:7", []string{"[::1]:7"}},
		{"192.0.2.1", Options{}, "https://192.0.2.1:7", []string{"192.0.2.1:7"}},
		{"::", Options{}, "https://127.0.0.1:7", []string{"192.0.2.1:7", "host:7", "127.0.0.1:7"}},
		{"::", Options{Advertise: []string{"a.example", "b.example:443"}}, "https://127.0.0.1:7", []string{"a.example:7", "b.example:443"}},
		{"::", Options{Advertise: []string{"a.example"}, TLSCert: "c"}, "http://127.0.0.1:7", []string{"a.example:7"}},
		{"192.0.2.1", Options{Advertise: []string{"a.example"}, TLSCert: "c"}, "https://a.example:7", []string{"a.example:7"}},
	} {
		got := endpointOf(&net.TCPAddr{IP: net.ParseIP(tt.ip), Port: 7}, tt.opts, own)
		if got.url != tt.url || !slices.Equal(got.addresses, tt.addresses) {
			t.Errorf("on %s with %+v: %+v", tt.ip, tt.opts, got)
		}
	}
}

func TestTheLogSaysWhoCanReachTheServer(t *testing.T) {
	for ip, want := range map[string]string{"127.0.0.1": "start it with --listen :7", "::": "at=a.example:7"} {
		var log strings.Builder
		s := &Server{port: "7", opts: Options{Advertise: []string{"a.example"}, Log: slog.New(slog.NewTextHandler(&log, nil))}}
		s.endpoint = endpointOf(&net.TCPAddr{IP: net.ParseIP(ip), Port: 7}, s.opts, nil)
		if s.LogReach(); !strings.Contains(log.String(), want) {
			t.Errorf("on %s, the log lacks %q: %s", ip, want, &log)
		}
	}
}

func TestOnlyLoopbackMayBePlain(t *testing.T) {
	for ip, want := range map[string]bool{"127.0.0.1": true, "::1": true, "::ffff:127.0.0.2": true, "192.0.2.1": false} {
		if got := mayBePlain(&net.TCPAddr{IP: net.ParseIP(ip)}); got != want {
			t.Errorf("mayBePlain(%s) = %v", ip, got)
		}
	}
}
