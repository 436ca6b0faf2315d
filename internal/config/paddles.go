package config

import (
	"net/url"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// Paddles are the settings for teuthology's clients.
type Paddles struct {
	Domain  string `json:"domain"`  // which those clients add to a name that has none
	Results string `json:"results"` // the URL of a paddles to which job and run routes are passed on
}

var domainSyntax = lazy.Regexp(`^([\w-]+(\.[\w-]+)*)?$`)

func (p Paddles) check(w *walker) {
	if !domainSyntax().MatchString(p.Domain) {
		w.problem("paddles.domain", "paddles.domain is not a domain name", "write teuthology's lab_domain, as in: domain: lab.example.com")
	}
	u, err := url.Parse(p.Results)
	if p.Results != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "") {
		w.problem("paddles.results", "paddles.results must be a URL that starts with https:// or http://, with no user, password or query",
			"write the old results_server, as in: results: http://paddles.example.com:8080/")
	}
}
