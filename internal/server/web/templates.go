package web

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// templates has one for each page, parsed when the first is wanted, so that no command pays for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"static": staticAddress, "link": link, "query": withQuery, "short": fleet.ShortID, "label": label, "trim": trim, "clip": clip,
		"ago": ago, "took": took, "count": count, "number": number, "bytes": func(n int64) fleet.Bytes { return fleet.Bytes(n) },
		"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) }, "join": strings.Join, "sentence": sentence,
		"tone": tone, "runName": runName, "admin": func(u fleet.User) bool { return u.Role.Allows(fleet.RoleAdmin) },
		"percent": func(part float64) string { return fmt.Sprintf("%.0f%%", 100*part) }, "seconds": func(n int) string { return roughly(time.Duration(n) * time.Second) },
		"list": func(items ...string) []string { return items },
	}).ParseFS(files, "templates/shared/*.html"))
	pages := make(map[string]*template.Template)
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is sound
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
})

// staticAddress changes with the file, which a browser may therefore keep.
func staticAddress(name string) (string, error) {
	data, err := files.ReadFile("static/" + name)
	return fmt.Sprintf("/static/%s?%.6x", name, sha256.Sum256(data)), err
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000")
	http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("file")))
}

// link returns the address of one thing's page.
func link(collection, name string) string {
	return "/" + collection + "/" + strings.ReplaceAll(url.PathEscape(name), "..", "%2E%2E")
}

// withQuery returns an address with some parameters changed, from its first page unless "after" is among them.
func withQuery(u *url.URL, pairs ...string) string {
	query := u.Query()
	query.Del("after")
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return (&url.URL{Path: u.Path, RawQuery: query.Encode()}).String()
}

func label(category, subcategory string) string {
	return strings.TrimSuffix(category+"/"+subcategory, "/")
}

func trim(message string) string { return strings.TrimRight(message, ": \n") }

func clip(n int, text string) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n]) + "…"
	}
	return text
}

// sentence capitalises one of the server's own phrases. It is not for one that may begin with a name.
func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < -2*time.Second: // more than clocks differ
		return "in " + roughly(-d)
	case d < time.Minute:
		return "just now"
	case d < 90*time.Second:
		return "1 min ago"
	default:
		return roughly(d) + " ago"
	}
}

// took returns how long something took, or has taken so far.
func took(start, end time.Time) string {
	if end.IsZero() {
		end = time.Now()
	}
	switch d := max(end.Sub(start), 0); {
	case start.IsZero():
		return ""
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	default:
		return roughly(d)
	}
}

// tone picks the colour and the symbol for the state of anything.
func tone(state string) string {
	switch state {
	case "up", "succeeded", "active":
		return "good"
	case "running", "starting", "booting", "building", "stopping":
		return "busy"
	case "suspect", "degraded", "expiring", "restoring", "parked", "rescued", "resized", "preempted":
		return "warn"
	case "down", "failed", "error", "crashed", "braked", "stuck":
		return "bad"
	case "unreachable":
		return "lost"
	}
	return "idle"
}

// runName says which of its work's runs one is.
func runName(r api.Run) string {
	switch {
	case r.Service != "":
		return r.Service + " " + r.Instance
	case r.Report != "":
		return "Reported job " + r.Report
	case r.Workload != "":
		return "Pod " + r.Pod
	case r.Step != "":
		return strings.TrimSuffix(sentence(r.Step)+" of "+strings.Join(r.Targets, ", "), " of ")
	case r.Job == "":
		return "Boot of a VM"
	}
	return fmt.Sprintf("Task %d, attempt %d", r.Task, r.Attempt)
}
