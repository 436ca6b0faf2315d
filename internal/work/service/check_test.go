package service

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func parse(t *testing.T, roles string) (Spec, []fleet.Problem) {
	t.Helper()
	documents, err := config.ParseResources("test.yaml", []byte("{kind: Service, name: app, roles: "+roles+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return Check(*documents[0].Resource.Service)
}

func TestCheck(t *testing.T) {
	for keys, want := range map[string]string{
		"count: 0":                                        "",
		"reload: {signal: usr1}":                          "",
		"ports: ['http:80', admin]":                       "",
		"count: 2, update: {minReady: 2}":                 "",
		"placement: strict, update: {minReady: 1}":        "update.minReady: update.minReady needs one more",
		"count: -1":                                       "count: count cannot be -1",
		"count: 1001":                                     "count: count cannot be 1001",
		"ports: [a-b, A_B]":                               "ports[1]: two ports are named",
		"ports: ['a:0']":                                  "ports[0]: \"0\" is not a port's number",
		"ports: ['a:80', 'b:80']":                         "ports[1]: two ports have the number 80",
		"ports: [p], env: {OSTLER_PORT_P: x}":             "env.OSTLER_PORT_P: env sets",
		"after: [a]":                                      "after: role a comes after itself",
		"placement: Strict":                               "placement: placement cannot be",
		"failures: {threshold: -1}":                       "failures.threshold: failures.threshold cannot be -1",
		"failures: {halfLife: 0s}":                        "failures.halfLife: failures.halfLife must be at least 1s",
		"waitForNode: 30":                                 "waitForNode: waitForNode: \"30\" is not a duration",
		"update: {minReady: 2}":                           "update.minReady: update.minReady is 2",
		"singleton: true, update: {minReady: 1}":          "update.minReady: update.minReady needs one more",
		"readiness: {}":                                   "readiness: readiness needs exactly one",
		"ports: [p], liveness: {tcp: p, command: [x]}":    "liveness: liveness needs exactly one",
		"ports: [p], readiness: {http: p, path: healthz}": "readiness.path: \"healthz\" is not the path",
		"ports: [p], readiness: {http: p, path: 'http://elsewhere/'}": "readiness.path: ",
		"ports: [p], readiness: {tcp: p, failures: 2}":                "readiness.failures: failures is for liveness",
		"reload: {signal: SIGKILL}":                                   "reload.signal: reload.signal cannot be",
		"reload: {signal: HUP, command: [x]}":                         "reload: reload has both",
	} {
		_, problems := parse(t, "[{name: a, command: [x], "+keys+"}]")
		got := ""
		for _, p := range problems {
			got += strings.TrimPrefix(p.Field, "roles[0].") + ": " + p.Cause
		}
		if !strings.HasPrefix(got, want) || len(problems) != min(len(want), 1) {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}
