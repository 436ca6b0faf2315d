package job

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func TestBackoffDefaultsGiveWay(t *testing.T) {
	for written, want := range map[api.Backoff]retry.Backoff{
		{}:                         {Initial: time.Second, Max: 5 * time.Minute},
		{Initial: "0"}:             {Max: 5 * time.Minute},
		{Initial: "1h"}:            {Initial: time.Hour, Max: time.Hour},
		{Max: "0"}:                 {},
		{Initial: "2s", Max: "1m"}: {Initial: 2 * time.Second, Max: time.Minute},
	} {
		p, problems := CheckPolicy(api.RetryPolicy{Name: "p", DefaultAction: "Retry", Backoff: written})
		if p.Backoff != want || problems != nil {
			t.Errorf("%+v: got %+v and %v, want %+v", written, p.Backoff, problems, want)
		}
	}
}

func TestPoliciesAreStored(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		writer, err := control.Open(storetest.Open(t, location), map[string]control.Loader{Kind: Load}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = writer.Run(ctx) })
		defer running.Wait()
		defer stop()

		put := func(p retry.Policy, want string) {
			t.Helper()
			var got string
			if err := writer.Do(ctx, func(tx *control.Tx) (err error) { got, err = PutPolicy(tx, "ann", p); return err }); err != nil || got != want {
				t.Errorf("put %s: got %q and %v, want %q", p.Name, got, err, want)
			}
		}
		remove := func(tx *control.Tx) error { _, err := RemovePolicy(tx, "ann", "gone"); return err }

		first, second := retry.Policy{Name: "a-z", Default: retry.Fail}, retry.Policy{Name: "ab", Default: retry.Retry}
		put(second, "created")
		put(first, "created")
		put(first, "unchanged")
		first.Rules = []retry.Rule{{Action: retry.Retry, Category: "oom", Avoid: true, Memory: retry.Growth{Factor: 1.1, Max: fleet.GiB}}}
		put(first, "updated")
		put(first, "unchanged")
		put(retry.Policy{Name: "gone"}, "created")
		if err := writer.Do(ctx, remove); err != nil {
			t.Error(err)
		}
		if refusal, ok := errors.AsType[*fleet.Refusal](writer.Do(ctx, remove)); !ok || refusal.Code != fleet.NotFound {
			t.Errorf("a second removal: got %v, want not found", refusal)
		}

		var got []retry.Policy
		if err := writer.Do(ctx, func(tx *control.Tx) (err error) { got, err = Policies(tx.SQL); return err }); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]retry.Policy{first, second}, got); diff != "" {
			t.Errorf("policies (-want +got):\n%s", diff)
		}
	})
}
