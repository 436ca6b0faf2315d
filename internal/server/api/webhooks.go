package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/webhook"
)

func (h *handler) webhookRoutes() {
	route(h, operation{"list-webhooks", "GET /webhooks", fleet.RoleAdmin, "List webhooks, and how their deliveries stand"},
		func(ctx context.Context, _ caller, _ *struct{}) ([]api.Webhook, error) {
			return h.Announcer().List(ctx)
		})
	route(h, operation{"test-webhook", "POST /webhooks/{webhook}/test", fleet.RoleAdmin, "Send a webhook one message now"}, h.testWebhook)
	route(h, operation{"skip-webhook-event", "POST /webhooks/{webhook}/skip", fleet.RoleAdmin, "Give up the event on which a webhook is failing"}, h.skipWebhookEvent)
}

// Announcer returns what serves the site's webhooks. They get events in the form that the API has.
func (s Site) Announcer() webhook.Announcer {
	return webhook.Announcer{DB: s.DB, Writer: s.Writer, Log: s.Log, Present: presentEvent}
}

type webhookPath struct {
	Name string `path:"webhook"`
}

// testWebhook records the event first, so that a repeat of the request is a redelivery, with the same id.
func (h *handler) testWebhook(ctx context.Context, c caller, in *webhookPath) (api.WebhookTest, error) {
	e, err := write(ctx, h, c, in, func(tx *control.Tx) (fleet.Event, error) { return webhook.NoteTest(tx, in.Name, c.Name) })
	if err != nil {
		return api.WebhookTest{}, err
	}
	return h.Announcer().Test(ctx, in.Name, e)
}

func (h *handler) skipWebhookEvent(ctx context.Context, c caller, in *webhookPath) (api.Event, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Event, error) {
		e, err := webhook.Skip(tx, in.Name, c.Name)
		return presentEvent(e), err
	})
}
