package control

import (
	"reflect"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/store"
)

// TopicWebhooks is published when webhooks may have changed, or one that has been failing is worth trying at once.
const TopicWebhooks = "webhooks"

// bookWebhooks gives each of the webhooks that are about to be in force its place in the log. It is
// part of the commit that accepts them, so a new one misses nothing, however late its sender starts.
func (tx *Tx) bookWebhooks(hooks []config.Webhook) {
	records, err := store.Webhooks(tx.SQL)
	tx.SQL.Fail(err)
	for _, hook := range hooks {
		record, known := records[hook.Name]
		delete(records, hook.Name)
		switch old, err := tx.site.Webhook(hook.Name); {
		case !known || err != nil:
			record = store.Webhook{Name: hook.Name, After: tx.head.LastEvent}
		case reflect.DeepEqual(old, hook):
			continue
		default:
			// Its place may lag, and what it passed over must not come back because it wants more now.
			waiting, err := record.Waiting(tx.SQL, old.Events, 1)
			tx.SQL.Fail(err)
			if record.After = tx.head.LastEvent; len(waiting) > 0 {
				record.After = waiting[0] - 1
			}
		}
		record.Turn = store.NewID()
		tx.SQL.PutWebhook(record)
	}
	for name := range records {
		tx.SQL.DeleteWebhook(name)
	}
	tx.Publish(TopicWebhooks)
}
