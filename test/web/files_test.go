package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestARunsFilesAreADownload(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	page := "/runs/" + s.Ended(s.OK("run", "--detach", "--output-path", "*.html", "touch", "report.html")).Runs[0].ID
	owner := signedIn(t, s, s.Profile().Token)
	if body := owner.ask(page, nil).body; !strings.Contains(body, `href="`+page+`/files" download>Download 1 file<`) {
		t.Errorf("the card has no download:\n%s", body)
	}
	if got := owner.expect(http.StatusOK, page+"/files", nil); !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment;") || !strings.HasPrefix(got.body, "\x1f\x8b") {
		t.Errorf("%+v", got)
	}
	for _, role := range []string{"user", "viewer"} {
		signedIn(t, s, s.Token(role, "other")).expect(http.StatusForbidden, page+"/files", nil)
	}
}
