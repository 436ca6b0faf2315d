package config

import (
	"slices"
	"strings"
	"testing"
)

const testSecret = "whsec_SECRETSECRETSECRETSECRETSECRET00"

func TestWebhooks(t *testing.T) {
	site := mustSite(t, `webhooks:
- {name: ops, url: 'https://example.com/x', secret: `+testSecret+`}
- {name: chat, url: 'https://example.com/y', format: slack, events: [node.*, '*']}`)
	ops, chat := site.Webhooks[0], site.Webhooks[1]
	if ops.Format != FormatJSON || !slices.Contains(ops.Events, "brake.engaged") || !slices.Equal(chat.Events, []string{"node.*", "*"}) {
		t.Errorf("%+v", site.Webhooks)
	}
}

func TestWebhookMistakes(t *testing.T) {
	const url, good = "https://h.test/SECRET", "\n- name: a\n  url: https://h.test/SECRET\n  format: slack"
	for _, tt := range []struct{ text, want string }{
		{"\n- {url: '" + url + "', format: slack}", "f:2: the webhook has no name"},
		{"\n- {name: '" + url + "', url: '" + url + "', format: slack}", "f:2: that cannot be a webhook's name"},
		{good + good, "f:5: two webhooks are named a"},
		{"\n- name: a\n  url: h.test/SECRET\n  format: slack", "f:3: the webhook needs a url"},
		{"\n- name: a\n  url: https://h.test/SECRET%zz\n  format: slack", "f:3: the webhook needs a url"},
		{"\n- name: a\n  url: " + url + "\n  format: teams", "f:4: format must be json or slack"},
		{"\n- name: a\n  url: " + url, "f:2: the webhook has no secret"},
		{good + "\n  secret: SECRET", "f:5: a secret must be whsec_"},
		{good + "\n  secret: whsec_SECRETxx", "f:5: a secret must be whsec_"},
		{good + "\n  secret: " + testSecret + "\n  secretFile: /s", "f:6: the webhook has both"},
		{good + "\n  secretFile: " + testSecret, "f:5: secretFile must be an absolute path"},
		{good + "\n  events: []", "f:5: events must list"},
		{good + "\n  events:\n  - node.down\n  - holds", `f:7: "holds" cannot be a kind`},
		{good + "\n  events: [node.%]", "f:5: \"node.%\" cannot be a kind"},
		{good + "\n  events: [" + testSecret + "]", "f:5: (a URL or a secret, not shown) cannot"},
		{" " + url, "f:1: webhooks[0] must be a mapping"},
		{"\n- {name: a, format: slack, url: '" + url + "', secret:" + testSecret + "}", "f:2: unknown key (a URL or a secret"},
	} {
		_, err := ParseSite("f", []byte("webhooks:"+tt.text))
		if err == nil || !strings.HasPrefix(err.Error(), tt.want) || strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngave %v, want only %q, and no secret", tt.text, err, tt.want)
		}
	}
}
