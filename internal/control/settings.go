package control

import (
	"fmt"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/store"
)

const siteSetting = "site"

// SiteText returns the site's file as it was last accepted, or nothing if there has been none.
func SiteText(r store.Reader) ([]byte, error) { return store.Setting(r, siteSetting) }

func loadSite(r store.Reader) (*config.Site, error) {
	text, err := SiteText(r)
	if err != nil {
		return nil, err
	}
	return config.ParseSite("the stored settings", text)
}

// Configure puts settings in force. text is the file that site was parsed from.
func (tx *Tx) Configure(site *config.Site, text []byte, source, actor string) {
	wasObserving := tx.site.Blame.Observe
	tx.bookWebhooks(site.Webhooks)
	tx.site, tx.ledger.Settings = site, site.Blame.Ledger
	tx.SQL.SetSetting(siteSetting, text)
	for _, a := range tx.agents {
		if tx.ordersFor(a).Settings = &site.Agent; a.node.IsCluster() {
			tx.recordon(a.node)
		}
	}
	for n := range tx.Nodes() {
		// Verdicts that were only recorded are not acted on later: the node may long since have been mended.
		if wasObserving && !site.Blame.Observe && n.standing.Verdict != nil {
			tx.ledger.note(note{Reset: n.Name})
			tx.setStanding(n, blame.Standing{})
		}
		tx.review(n)
	}
	tx.Replan() // reviewers go by the settings too
	tx.Publish(TopicSettings)
	categories, rules := site.Classifier.Size()
	tx.Emit(fleet.Event{Kind: "config.loaded", Actor: actor,
		Message: fmt.Sprintf("loaded %s (categories: %d, rules: %d)", source, categories, rules)})
}
