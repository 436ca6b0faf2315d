package web

import (
	"errors"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

const failuresRead = 1000

func unlabelledPage(v *visit) (renderer, error) {
	found, err := v.api.Suggest(v.ctx(), failuresRead)
	return show("unlabelled", "unlabelled", "Unlabelled failures", found), err
}

type trialView struct {
	Draft   string
	Trial   *api.Trial
	Refusal *api.Error
}

// trialPage keeps the draft on the page, whatever is wrong with it.
func trialPage(v *visit) (renderer, error) {
	view := trialView{Draft: v.param("draft")}
	if v.Method == http.MethodPost {
		trial, err := v.api.Try(v.ctx(), api.Draft{File: []byte(view.Draft), Limit: failuresRead})
		if err == nil {
			view.Trial = &trial
		} else if !errors.As(err, &view.Refusal) {
			return nil, err
		}
	}
	return show("trial", "unlabelled", "Try a rule", view), nil
}
