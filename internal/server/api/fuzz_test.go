package api

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

func FuzzCursor(f *testing.F) {
	head := store.Head{Stamp: fleet.Stamp{Site: "a", Epoch: "b", Term: 3, Commit: 9}}
	f.Add(cursor(head.Stamp, 7))
	f.Add("12.3")
	f.Fuzz(func(t *testing.T, text string) {
		if seq, err := parseCursor(text, head); err == nil {
			if back, err := parseCursor(cursor(head.Stamp, seq), head); seq < 0 || back != seq {
				t.Errorf("event %d is read back as %d: %v", seq, back, err)
			}
		}
		_ = Paging{After: text}.cursor("%d.%d", new(int), new(int))
	})
}

// FuzzResources reaches the small parsers of every kind's fields: ports, sizes, extra specs, pod specs and the rest.
func FuzzResources(f *testing.F) {
	for _, seed := range []string{
		`{"job": {"command": ["x"], "array": 2, "cpu": "500m", "memory": "1Gi", "timeout": "5m", "env": {"A": "b"}, "selector": "a=b,!c", "outputPaths": ["o/*"]}}`,
		`{"job": {"podSpec": {"containers": [{"name": "a", "image": "b", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}]}}}`,
		`{"service": {"name": "s", "roles": [{"name": "r", "count": 1, "command": ["x"], "ports": ["http:80", "b"], "readiness": {"tcp": "http"}}]}}`,
		`{"retryPolicy": {"name": "p", "retryLimit": 2, "defaultAction": "Fail", "rules": [{"action": "Retry", "onCategory": "oom"}]}}`,
		`{"node": {"name": "n", "resource_class": "gold", "address": "n.example", "properties": {"memory_mb": "1024", "cpus": "4"}, "traits": ["T"]}}`,
		`{"flavor": {"name": "f", "extra_specs": {"resources:CUSTOM_GOLD": "1", "capabilities": "a:b,c", "trait:X": "required", "resources:DISK_GB": "4.0"}}}`,
		`{"queue": {"name": "q", "weight": 2}}`,
	} {
		var resource api.Resource
		if err := json.Unmarshal([]byte(seed), &resource); err != nil {
			f.Fatal(err)
		} else if _, err := checkBatch([]api.Resource{resource}); err != nil {
			f.Errorf("the seed %s is refused: %v", seed, err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var resource api.Resource
		if json.Unmarshal(data, &resource) != nil {
			return
		}
		b, err := checkBatch([]api.Resource{resource})
		if _, refused := errors.AsType[*fleet.Refusal](err); err != nil && !refused || err == nil && b.resources[0].kind == "" {
			t.Errorf("neither a resource nor a refusal: %v", err)
		}
	})
}
