package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/ostler-fleet/ostler/api"
)

// ProfileFile is where in its home a server leaves a profile for clients on its own machine.
const ProfileFile = "client.json"

// A Profile says where a site is, and who is asking.
type Profile struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// CA is the site's CA certificate, as a file's path or as PEM. Without it the system's are trusted.
	CA string `json:"ca,omitempty"`
	// TLSName, with a CA, is the name to expect in the server's certificate, in place of the URL's host.
	// If it is the name in the site's own certificate, even an http URL is reached over TLS.
	TLSName string `json:"tls_name,omitempty"`
	// Servers are the hosts and ports of the site's servers, for when the one at URL does not answer.
	Servers []string `json:"servers,omitempty"`
	// SiteID, if set, is what those must call their site before one is sent the token.
	SiteID string `json:"site_id,omitempty"`
}

// Home returns OSTLER_HOME, which is by default in the XDG state folder.
func Home() (string, error) {
	if home := os.Getenv("OSTLER_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "ostler"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", misconfigured("there is no home folder to keep ostler's data in", "set OSTLER_HOME to a folder")
	}
	return filepath.Join(user, ".local", "state", "ostler"), nil
}

// SiteVariable picks a site by name.
const SiteVariable = "OSTLER_SITE"

func envProfile() Profile {
	return Profile{URL: os.Getenv("OSTLER_URL"), Token: os.Getenv("OSTLER_TOKEN"), CA: os.Getenv("OSTLER_CA"), TLSName: os.Getenv("OSTLER_TLS_NAME"),
		Servers: strings.Fields(strings.ReplaceAll(os.Getenv("OSTLER_SERVERS"), ",", " "))}
}

// FindProfile reads OSTLER_URL, OSTLER_TOKEN and OSTLER_CA. Only when there is no
// OSTLER_URL does it look to the site in use, whose token is for no other server.
func FindProfile() (Profile, error) {
	if env := envProfile(); env.URL != "" {
		return env, nil
	}
	p, err := SiteProfile(SiteInUse())
	return p.UnderEnvironment(), err
}

// UnderEnvironment returns the profile with OSTLER_TOKEN and OSTLER_CA in place of its own, where they are set.
func (p Profile) UnderEnvironment() Profile {
	env := envProfile()
	if p.checksLoopback() { // only the home's CA can vouch for the home's server
		p.Token = cmp.Or(env.Token, p.Token)
		return p
	}
	return Profile{URL: p.URL, Token: cmp.Or(env.Token, p.Token), CA: cmp.Or(env.CA, p.CA), TLSName: cmp.Or(env.TLSName, p.TLSName), Servers: p.Servers, SiteID: p.SiteID}
}

// SiteInUse names the site that FindProfile takes, or is empty if OSTLER_URL is set.
//
// A home that is named never gives way to a login, even before its server has
// started: a script that means a scratch server must not reach a real one.
func SiteInUse() string {
	switch {
	case os.Getenv("OSTLER_URL") != "":
		return ""
	case os.Getenv(SiteVariable) != "":
		return os.Getenv(SiteVariable)
	case os.Getenv("OSTLER_HOME") != "":
		return LocalSite
	}
	sites, err := OwnSites()
	if err != nil {
		return LocalSite
	}
	chosen := sites.chosen()
	if home, err := Home(); err == nil {
		// A server writes the file at each start.
		if info, err := os.Stat(filepath.Join(home, ProfileFile)); err == nil && info.ModTime().After(chosen.OverLocal) {
			return LocalSite
		}
	}
	return cmp.Or(chosen.Site, LocalSite)
}

// SiteProfile returns the profile of a saved login, or of LocalSite.
func SiteProfile(name string) (Profile, error) {
	if name == LocalSite {
		return localProfile()
	}
	sites, err := OwnSites()
	if err != nil {
		return Profile{}, err
	}
	site, err := sites.Read(name)
	return site.Profile, err
}

func localProfile() (Profile, error) {
	home, err := Home()
	if err != nil {
		return Profile{}, err
	}
	p, err := ReadProfile(home)
	if errors.Is(err, fs.ErrNotExist) {
		return Profile{}, misconfigured("no server is known: none has run with its home in "+home, noServerRemedy())
	} else if err != nil {
		return Profile{}, misconfigured(err.Error(), "set OSTLER_URL and OSTLER_TOKEN, or restart the server, which writes the file anew")
	}
	return p, nil
}

func noServerRemedy() string {
	if os.Getenv("OSTLER_HOME") != "" {
		return "start one with `ostler up`, or set OSTLER_URL and OSTLER_TOKEN; for a site that you have logged in to, unset OSTLER_HOME or use --site"
	} else if sites, err := OwnSites(); err == nil && sites.Names() != nil {
		return "start one with `ostler up`, or choose a site with: ostler site use " + strings.Join(sites.Names(), "|")
	}
	return "start one with `ostler up`, or set OSTLER_URL and OSTLER_TOKEN, or run: ostler login"
}

// ReadProfile reads the profile that a server left in its home. A client that
// is made of it sends the token only to a server that the home's CA vouches for.
func ReadProfile(home string) (Profile, error) {
	var p Profile
	path := filepath.Join(home, ProfileFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, fmt.Errorf("read %s: %w", path, err)
	}
	if strings.HasPrefix(p.URL, "http:") {
		p.CA = filepath.Join(home, caFile)
		p.TLSName = ownTLSName
	}
	return p, nil
}

// check refuses a profile that cannot work or would expose its token, and returns whom it trusts.
func (p Profile) check() (*tls.Config, error) {
	u, err := url.Parse(p.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, misconfigured(fmt.Sprintf("%q is not a server's URL", p.URL), "set OSTLER_URL to one such as https://fleet.example:7411")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && u.Hostname() != "localhost" && !ip.IsLoopback() {
		return nil, misconfigured(p.URL+" would send the token over the network in the clear", "use https:// in OSTLER_URL, with OSTLER_CA")
	}
	if strings.ContainsFunc(strings.TrimSpace(p.Token), unicode.IsControl) {
		return nil, misconfigured("the token has a control character in it", "set OSTLER_TOKEN to the one line that `ostler token create` printed")
	}
	if p.checksLoopback() {
		return p.trustOwnServer()
	}
	config, err := p.trust()
	if err != nil && u.Scheme == "http" { // only standbys would need it
		return Profile{}.trust()
	}
	return config, err
}

func (p Profile) trust() (config *tls.Config, err error) {
	if config = (&tls.Config{MinVersion: tls.VersionTLS12}); p.CA == "" {
		return config, nil
	}
	const remedy = "set OSTLER_CA to a copy of ca.crt from the server's home"
	pem := []byte(p.CA)
	if !strings.Contains(p.CA, "-----BEGIN") {
		if pem, err = os.ReadFile(p.CA); err != nil {
			return nil, misconfigured("cannot read the CA: "+err.Error(), remedy)
		}
	}
	config.RootCAs, config.ServerName = x509.NewCertPool(), p.TLSName
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, misconfigured("the CA holds no certificate", remedy)
	}
	return config, nil
}

func misconfigured(cause, remedy string) error {
	return &api.Error{Code: "invalid", Message: cause, Remedy: remedy}
}
