package hub

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Transfer serves the routes beneath link.Path, by which agents move files and migrations.
// It returns a refusal only while the request can still be answered.
func (h *Hub) Transfer(w http.ResponseWriter, r *http.Request) error {
	cert, err := certificateOf(r)
	if err != nil {
		return err
	}
	r, stop := h.revocable(w, r, cert)
	defer stop()
	beneath := func(method, prefix string) []string {
		if rest, found := strings.CutPrefix(r.URL.Path, prefix); found && r.Method == method {
			return strings.Split(rest, "/")
		}
		return nil
	}
	if parts := beneath(http.MethodGet, link.FilePath); len(parts) == 2 {
		return h.getFile(w, r, cert, parts[0], parts[1])
	}
	if parts := beneath(http.MethodPut, link.FilePath); len(parts) == 1 {
		return h.putFile(w, r, cert, parts[0])
	}
	if parts := beneath(http.MethodGet, link.InputPath); len(parts) == 1 {
		return h.getInput(w, r, cert, parts[0])
	}
	if parts := beneath(http.MethodPut, link.OutputsPath); len(parts) == 1 {
		return h.putOutputs(r, cert, parts[0])
	}
	if parts := beneath(http.MethodPut, link.LeftoversPath); len(parts) == 1 {
		return h.putLeftovers(r, cert, parts[0])
	}
	if parts := beneath(http.MethodGet, link.TunnelPath); len(parts) == 3 {
		return h.tunnel(w, r, cert, streamName{parts[0], parts[1]}, link.End(parts[2]))
	}
	return errNoRoute()
}

func errNoRoute() error { return fleet.Refuse(fleet.NotFound, "there is no such route") }

// checkCall refuses an agent unless it owes the answer to a call, and that call entitles it.
func checkCall(state *control.State, cert *x509.Certificate, id string, entitles func(fleet.Call) bool) error {
	agent, err := bearerOf(state, cert)
	if err != nil {
		return err
	}
	if call, awaited := state.Awaited(agent.ID, id); !awaited || !entitles(call) {
		return fleet.Refuse(fleet.Forbidden, "the server is not waiting for a call of node %s that moves this file", agent.Name)
	}
	return nil
}

func (h *Hub) getFile(w http.ResponseWriter, r *http.Request, cert *x509.Certificate, id, sum string) error {
	names := func(call fleet.Call) bool {
		return sum != "" && (sum == call.Sum || slices.Contains(call.Disk.Image.Sums(), sum))
	}
	if err := h.writer.View(func(state *control.State) error { return checkCall(state, cert, id, names) }); err != nil {
		return err
	}
	file, err := os.Open(h.Blobs.Path(sum))
	if errors.Is(err, fs.ErrNotExist) {
		return fleet.Refuse(fleet.NotFound, "the server does not have the file %s", sum).Try("put it back in the images folder of the server's home, or add the image again")
	} else if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (h *Hub) putFile(w http.ResponseWriter, r *http.Request, cert *x509.Certificate, id string) error {
	check := func(state *control.State) error {
		return checkCall(state, cert, id, func(call fleet.Call) bool { return call.Verb == fleet.Export })
	}
	if err := h.writer.View(check); err != nil {
		return err
	}
	sum, err := h.Blobs.Put(r.Body, func(sum string) error {
		return h.writer.Do(r.Context(), func(tx *control.Tx) error {
			if err := check(tx.State); err != nil { // the call may have been given up meanwhile
				return err
			}
			tx.SQL.NoteBlob(sum, "", tx.Now)
			return nil
		})
	})
	if failed := (*fs.PathError)(nil); errors.As(err, &failed) {
		h.log.Error("a node's file could not be stored", "error", err)
		return fleet.Refuse(fleet.Unavailable, "the server could not store the file: %s", failed.Err).Try("check the server's disk")
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return fleet.Refuse(fleet.Invalid, "the file was cut short")
	} else if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(link.Stored{Sum: sum}) // the agent has gone
	return nil
}
