package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// messageID is the same for every delivery of an event. A restore changes an old
// event's epoch, and gives a lost event's number to a new one, so it goes by the event's time.
func messageID(e fleet.Event) string {
	return fmt.Sprintf("evt_%s_%d_%d", e.Stamp.Site, e.Seq, e.At.UnixMicro())
}

// signature is the Standard Webhooks specification's symmetric one.
func signature(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// A slackMessage turns off all that Slack would read into its text.
type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func encode(format string, e api.Event) []byte {
	var message any = api.WebhookMessage{Type: e.Kind, Timestamp: e.At, Data: e}
	if format == config.FormatSlack {
		message = slackMessage{Text: slackText(e)}
	}
	body, _ := json.Marshal(message) // neither type can fail
	return body
}

// maxSlackMessage, in characters, keeps a line readable, and within Slack's limit however much of it is escaped.
const maxSlackMessage = 1000

// plain escapes Slack's three marks. Its zero-width spaces are for the services
// that take Slack's form but find mentions and links in bare text.
var plain = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "://", ":\u200b//", "](", "]\u200b(")

// slackText is one line, so that no message can pass for a second event.
func slackText(e api.Event) string {
	var about []string
	for _, part := range [][2]string{{"job", fleet.ShortID(e.Job)}, {"service", e.Service}, {"VM", e.VM}, {"node", e.Node}, {"by", e.Actor}} {
		if part[1] != "" {
			about = append(about, part[0]+" "+part[1])
		}
	}
	text := e.Kind
	if about != nil {
		text += " (" + strings.Join(about, ", ") + ")"
	}
	if message := []rune(e.Message); len(message) > maxSlackMessage {
		e.Message = string(message[:maxSlackMessage]) + "..."
	}
	if text += ": " + e.Message; e.Category != "" {
		text += " [" + strings.TrimSuffix(e.Category+"/"+e.Subcategory, "/") + "]"
	}
	return plain.Replace(oneLine(text))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
