package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

// LocalSite names the server whose home is on this machine.
const LocalSite = "local"

var siteSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}$`) })

// A Site is a login that has been saved. Its JSON is a stored format.
type Site struct {
	Name string `json:"-"`
	Profile
	User string `json:"user"`
	Role string `json:"role"`
}

// A choice says which site is in use. Its JSON is a stored format.
type choice struct {
	Site string `json:"site"`
	// OverLocal is when it was put before the server on this machine, which comes first again once it is next started.
	OverLocal time.Time `json:"over_local,omitzero"`
}

// Sites is the folder of a user's logins. Each has files of its own, so two commands at once lose none.
type Sites string

// OwnSites returns the user's, which is in the XDG config folder.
func OwnSites() (Sites, error) {
	if config := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(config) {
		return Sites(filepath.Join(config, "ostler")), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", misconfigured("there is no home folder to keep logins in", "set XDG_CONFIG_HOME to a folder")
	}
	return Sites(filepath.Join(user, ".config", "ostler")), nil
}

func (s Sites) file(name, ending string) string {
	return filepath.Join(string(s), "sites", name+ending)
}

func (s Sites) choiceFile() string { return filepath.Join(string(s), "current.json") }

// CheckSiteName refuses what cannot name a saved login.
func CheckSiteName(name string) error {
	if !siteSyntax().MatchString(name) || name == LocalSite {
		return misconfigured(fmt.Sprintf("%.80q cannot name a site", name), "use letters, digits and the marks _ . -; "+LocalSite+" is the server on this machine")
	}
	return nil
}

// Names lists the logins, in order.
func (s Sites) Names() (names []string) {
	entries, _ := os.ReadDir(filepath.Join(string(s), "sites")) // there is none before the first
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".json"); ok && CheckSiteName(name) == nil {
			names = append(names, name)
		}
	}
	return names
}

func errNoLogin(name string) error {
	return misconfigured(fmt.Sprintf("you are not logged in to a site named %.80q", name), "see the sites with: ostler site list")
}

// Read returns a login. Its CA is a file's path.
func (s Sites) Read(name string) (Site, error) {
	site := Site{Name: name}
	if CheckSiteName(name) != nil {
		return site, errNoLogin(name)
	}
	data, err := os.ReadFile(s.file(name, ".json"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return site, errNoLogin(name)
	case err != nil:
		return site, misconfigured(err.Error(), "check that you may read it")
	case json.Unmarshal(data, &site) != nil || site.URL == "":
		return site, misconfigured(s.file(name, ".json")+" is damaged", "log in again with --name "+name+", or run: ostler logout "+name)
	}
	site.CA = s.file(name, ".crt")
	return site, nil
}

// Save keeps a login, whose CA is PEM, and makes it the current one.
func (s Sites) Save(site Site) error {
	if err := CheckSiteName(site.Name); err != nil {
		return err
	}
	// The CA has a file of its own, for curl and for OSTLER_CA.
	if err := replace(s.file(site.Name, ".crt"), []byte(site.CA)); err != nil {
		return err
	}
	site.CA = ""
	if err := replaceJSON(s.file(site.Name, ".json"), site); err != nil {
		return err
	}
	return replaceJSON(s.choiceFile(), choice{site.Name, s.chosen().OverLocal})
}

// Use makes a login, or LocalSite, the one that commands use.
func (s Sites) Use(name string) error {
	if name == LocalSite {
		return replaceJSON(s.choiceFile(), choice{Site: s.chosen().Site})
	} else if _, err := s.Read(name); err != nil {
		return err
	}
	return replaceJSON(s.choiceFile(), choice{name, time.Now()})
}

// Remove forgets a login. No other takes its place, so that no command goes to a site that nobody chose.
func (s Sites) Remove(name string) error {
	if CheckSiteName(name) != nil {
		return errNoLogin(name)
	} else if err := os.Remove(s.file(name, ".json")); errors.Is(err, fs.ErrNotExist) {
		return errNoLogin(name)
	} else if err != nil {
		return err
	}
	_ = os.Remove(s.file(name, ".crt")) // it is no secret
	if s.chosen().Site == name {
		return os.Remove(s.choiceFile())
	}
	return nil
}

// Current names the login that was last made or chosen, or is empty.
func (s Sites) Current() string { return s.chosen().Site }

func (s Sites) chosen() (c choice) {
	if data, err := os.ReadFile(s.choiceFile()); err != nil || json.Unmarshal(data, &c) != nil {
		return choice{} // the user is asked to choose
	}
	return c
}

func replaceJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return replace(path, append(text, '\n'))
}

// replace writes a file that only the user may read, whole or not at all.
func replace(path string, data []byte) (err error) {
	defer func() {
		if err != nil {
			err = misconfigured("cannot save the login: "+err.Error(), "set XDG_CONFIG_HOME to a folder that you may write")
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
