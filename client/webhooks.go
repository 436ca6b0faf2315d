package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Webhooks lists the site's webhooks, and how their deliveries stand.
func (c *Client) Webhooks(ctx context.Context) ([]api.Webhook, error) {
	return get[[]api.Webhook](ctx, c, "/webhooks", nil)
}

// TestWebhook has the server send a webhook one message, ahead of any backlog.
func (c *Client) TestWebhook(ctx context.Context, name string) (api.WebhookTest, error) {
	return write[api.WebhookTest](ctx, c, http.MethodPost, "/webhooks"+segment(name)+"/test", nil)
}

// SkipWebhookEvent gives up the event on which a webhook is failing, and returns it.
func (c *Client) SkipWebhookEvent(ctx context.Context, name string) (api.Event, error) {
	return write[api.Event](ctx, c, http.MethodPost, "/webhooks"+segment(name)+"/skip", nil)
}
