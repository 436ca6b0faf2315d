package lease

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func TestNoticeIsGivenOnceForEachExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, ann := storetest.Open(t, storetest.SQLite(t)), fleet.User{Name: "ann", Role: fleet.RoleUser}
		var writer *control.Writer
		var board *Board
		stop := func() {}
		restart := func(after time.Duration) {
			stop()
			synctest.Wait()
			time.Sleep(after)
			var err error
			board = new(Board)
			if writer, err = control.Open(db, map[string]control.Loader{Kind: Loader(board)}, slog.New(slog.DiscardHandler)); err != nil {
				t.Fatal(err)
			}
			var ctx context.Context
			ctx, stop = context.WithCancel(t.Context())
			go func(w *control.Writer) { _ = w.Run(ctx) }(writer)
		}
		do := func(command control.Command) {
			t.Helper()
			if err := writer.Do(t.Context(), command); err != nil {
				t.Fatal(err)
			}
		}
		var l Lease
		expect := func(after time.Duration, events, shown int) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			var told []string
			do(func(tx *control.Tx) (err error) {
				told, err = store.Select(tx.SQL, store.Column[string], `SELECT message FROM events WHERE kind = 'lease.expiring'`)
				return err
			})
			if len(told) != events || len(board.Of("ann")) != shown || board.Of("bob") != nil {
				t.Fatalf("want %d events and %d notices, and have %q and %v", events, shown, told, board.Of("ann"))
			} else if events > 0 && (!strings.HasPrefix(told[0], "ann's lease of m1 ") || !strings.HasSuffix(told[0], "ostler lease renew "+fleet.ShortID(l.ID))) {
				t.Fatalf("the event says %q", told[0])
			}
		}
		renew := func(ttl time.Duration) {
			do(func(tx *control.Tx) error { _, err := Renew(tx, ann, l.ID, ttl); return err })
		}
		configure := func(notice string) {
			text := []byte("leases: {notice: " + notice + "}")
			site, err := config.ParseSite("site.yaml", text)
			do(func(tx *control.Tx) error { tx.Configure(site, text, "site.yaml", ""); return err })
		}
		restart(0)
		do(func(tx *control.Tx) (err error) {
			tx.SQL.AddUser(ann.Name, tx.Now)
			tx.Describe("m1", "", fleet.Inventory{}, "")
			l, err = Take(tx, ann, Ask{Names: []string{"m1"}, TTL: 8 * time.Hour})
			return err
		})
		expect(7*time.Hour+29*time.Minute, 0, 0)
		expect(time.Minute, 1, 1)
		restart(time.Minute)
		expect(time.Minute, 1, 1)

		renew(10 * time.Minute) // a short one runs for half of its time
		expect(4*time.Minute, 1, 0)
		restart(2 * time.Minute)
		expect(0, 2, 1)

		renew(8 * time.Hour)
		expect(6*time.Hour, 2, 0)
		configure("3h")
		expect(0, 3, 1)

		renew(time.Hour)
		configure("0s")
		expect(59*time.Minute, 3, 0)
		configure("30m")
		expect(0, 4, 1)
		expect(time.Minute, 4, 0)
	})
}
