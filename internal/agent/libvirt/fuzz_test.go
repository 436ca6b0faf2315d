package libvirt

import (
	"encoding/xml"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzURI(f *testing.F) {
	f.Add("qemu:///session")
	f.Add("qemu+unix:///system?socket=/run/a%20b")
	f.Setenv("XDG_RUNTIME_DIR", "/run/user/1")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseURI(text)
		if err == nil && (e.uri != "qemu:///system" && e.uri != "qemu:///session" || len(e.sockets) == 0 || !filepath.IsAbs(e.sockets[0])) {
			t.Errorf("accepted as %+v", e)
		}
	})
}

func FuzzDescription(f *testing.F) {
	f.Add(`<domain><uuid>u</uuid><memory>1</memory><metadata><guest xmlns="https://github.com/ostler-fleet/ostler">{"uuid": "u"}</guest></metadata>
		<devices><disk device="disk"><source file="/a"/><backingStore><source dev="/b"/></backingStore></disk><serial><source path="/c"/></serial></devices></domain>`)
	f.Fuzz(func(t *testing.T, text string) {
		var desc description
		if xml.Unmarshal([]byte(text), &desc) != nil {
			return
		}
		if guest := desc.guest(); slices.Contains(desc.files(), "") || guest != nil && guest.UUID != desc.UUID {
			t.Errorf("domain %q has the guest %+v and the files %q", desc.UUID, guest, desc.files())
		}
	})
}
