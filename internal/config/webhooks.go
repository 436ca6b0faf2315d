package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// A Webhook is a receiver of events. Its URL is as much a credential as its secret, so no message quotes either.
type Webhook struct {
	Name       string   `json:"name"`
	URL        string   `json:"url"`
	Secret     string   `json:"secret"`
	SecretFile string   `json:"secretFile"` // on the server, and read for each delivery
	Format     string   `json:"format"`
	Events     []string `json:"events"` // kinds, in which * stands for any text
}

// The formats of a webhook's messages.
const (
	FormatJSON  = "json"
	FormatSlack = "slack"
)

// alarming are the kinds of event that a webhook gets unless it lists its own.
var alarming = []string{
	"node.down", "node.up", "device.down", "device.up", "brake.engaged",
	"service.failed", "service.rolled-back", "role.paused", "role.resumed", "vm.lost", "lease.expiring",
	"reimage.outage", "reimage.recovered", "restore.began", "restore.finished", "webhook.failing", "webhook.recovered",
}

const (
	maxWebhooks, maxWebhookKinds = 100, 100

	// The Standard Webhooks specification's form of a secret.
	secretPrefix   = "whsec_"
	minKey, maxKey = 24, 64

	makeSecret = `make one with: echo "whsec_$(openssl rand -base64 32)"`
)

// kindPattern leaves out all that means anything to SQL's LIKE, which is what matches it.
var kindPattern = lazy.Regexp(`^[a-z0-9*-]{0,40}[.*][a-z0-9*-]{0,40}$`)

// SigningKey returns the key that a webhook's secret holds.
func SigningKey(secret string) ([]byte, error) {
	text, prefixed := strings.CutPrefix(strings.TrimSpace(secret), secretPrefix)
	key, err := base64.StdEncoding.DecodeString(text)
	if !prefixed || err != nil || len(key) < minKey || len(key) > maxKey {
		return nil, fmt.Errorf("a secret must be %s and then %d to %d bytes in base64", secretPrefix, minKey, maxKey)
	}
	return key, nil
}

// Webhook returns the webhook that has a name, or a refusal.
func (s *Site) Webhook(name string) (Webhook, error) {
	if i := slices.IndexFunc(s.Webhooks, func(h Webhook) bool { return h.Name == name }); i >= 0 {
		return s.Webhooks[i], nil
	}
	return Webhook{}, fleet.Refuse(fleet.NotFound, "the site file has no webhook named %.80q", name).Try("see those that it has with: ostler webhook list")
}

func (file *siteFile) checkWebhooks(w *walker) (hooks []Webhook) {
	const list field = "webhooks"
	if len(file.Webhooks) > maxWebhooks {
		w.problem(list, fmt.Sprintf("there are %d webhooks, and the limit is %d", len(file.Webhooks), maxWebhooks), "have one receiver pass events on to the others")
	}
	for i, h := range file.Webhooks {
		at := list.item(i)
		fault := func(key, cause, remedy string) { w.problem(at.key(key), cause, remedy) }
		var bad *fleet.Refusal
		switch {
		case h.Name == "":
			fault("name", "the webhook has no name", "give it one, such as ops; what has been delivered is kept by name")
		case errors.As(fleet.CheckName("webhook", h.Name), &bad):
			fault("name", "that cannot be a webhook's name", bad.Remedy)
		case slices.ContainsFunc(hooks, func(o Webhook) bool { return o.Name == h.Name }):
			fault("name", "two webhooks are named "+h.Name, "give each its own name")
		}
		if u, err := url.Parse(h.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			fault("url", "the webhook needs a url that starts with https:// or http://, and names a host", "write it as in: url: https://alerts.example.com/ostler")
		}
		if h.Format = cmp.Or(h.Format, FormatJSON); h.Format != FormatJSON && h.Format != FormatSlack {
			fault("format", "format must be json or slack", "json is the whole event, and slack a line of text for an incoming webhook")
		}
		h.checkSecret(fault)
		if h.Events == nil {
			h.Events = alarming
		}
		checkKinds(w, at.key("events"), h.Events)
		hooks = append(hooks, h)
	}
	return hooks
}

func (h Webhook) checkSecret(fault func(key, cause, remedy string)) {
	switch _, err := SigningKey(h.Secret); {
	case h.Secret != "" && h.SecretFile != "":
		fault("secretFile", "the webhook has both a secret and a secretFile", "keep one of the two")
	case h.Secret != "" && err != nil:
		fault("secret", err.Error(), makeSecret)
	case h.SecretFile != "" && !filepath.IsAbs(h.SecretFile):
		fault("secretFile", "secretFile must be an absolute path", "give the file's whole path on the server")
	case h.Secret == "" && h.SecretFile == "" && h.Format == FormatJSON: // Slack checks no signature
		fault("secret", "the webhook has no secret or secretFile to sign with", makeSecret)
	}
}

func checkKinds(w *walker, f field, kinds []string) {
	if len(kinds) == 0 || len(kinds) > maxWebhookKinds {
		w.problem(f, fmt.Sprintf("events must list from 1 to %d kinds", maxWebhookKinds), "leave it out for the usual ones, or write ['*'] for all")
	}
	for i, kind := range kinds {
		if !kindPattern().MatchString(kind) || strings.HasPrefix(kind, ".") || strings.HasSuffix(kind, ".") {
			w.problem(f.item(i), fmt.Sprintf("%.80q cannot be a kind of event", kind), "write it as `ostler events` shows it, or with a * for any text: node.down, node.*, '*.failed'")
		}
	}
}

var quotedCredential = lazy.Regexp(`"[^" ]*(://|` + secretPrefix + `)[^"]*"(\.\.\.)?`)

// withholdCredentials keeps a URL or a secret that was written in the wrong place out of the mistakes, which a server logs.
func (w *walker) withholdCredentials() {
	for i := range w.mistakes {
		w.mistakes[i].Cause = quotedCredential().ReplaceAllLiteralString(w.mistakes[i].Cause, "(a URL or a secret, not shown)")
	}
}
