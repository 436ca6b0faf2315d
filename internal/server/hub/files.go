package hub

import (
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// getInput sends an input to the agent that has an open run of it.
func (h *Hub) getInput(w http.ResponseWriter, r *http.Request, cert *x509.Certificate, id string) error {
	var job, sum string
	err := h.writer.View(func(state *control.State) error {
		agent, err := bearerOf(state, cert)
		if err != nil {
			return err
		}
		run := state.Run(id)
		if run == nil || run.Agent != agent.ID {
			return fleet.Refuse(fleet.Forbidden, "node %s has no such run open", agent.Name)
		}
		job = run.Work
		return nil
	})
	if err == nil {
		err = h.db.Read(r.Context(), func(db store.Reader) error { sum, _, err = store.InputOf(db, job); return err })
	}
	if err != nil {
		return err
	} else if !h.Files.Has(sum) {
		return fleet.Refuse(fleet.NotFound, "the server no longer has it").Try("submit the job again, which sends its folder")
	}
	file, err := os.Open(h.Files.Path(sum))
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/gzip")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

// putOutputs stores what a run has kept. The run may have been given up, or after a restore be unknown, but it is no other agent's.
func (h *Hub) putOutputs(r *http.Request, cert *x509.Certificate, id string) error {
	var agent string
	var limits fleet.FileLimits
	if err := h.writer.View(func(state *control.State) error {
		a, err := bearerOf(state, cert)
		if err == nil {
			agent, limits = a.ID, state.Site().Agent.Files.FileLimits
		}
		return err
	}); err != nil {
		return err
	}
	var stored bool
	if err := h.db.Read(r.Context(), func(db store.Reader) error {
		if run, known, err := store.Run(db, id); err != nil {
			return err
		} else if known && run.Agent != agent {
			return fleet.Refuse(fleet.Forbidden, "the run belongs to node %s", run.Node)
		}
		sum, found, err := store.OutputsOf(db, id)
		stored = found && h.Files.Has(sum)
		return err
	}); err != nil || stored {
		return err
	}
	_, err := h.StoreTree(r.Body, archive.OutputLimit(limits), func(sum string) error {
		return h.writer.Do(r.Context(), func(tx *control.Tx) error { tx.SQL.NoteOutputs(id, sum, tx.Now); return nil })
	})
	return err
}

// StoreTree stores an input or a run's files, if they keep to the rules and note accepts their checksum.
func (h *Hub) StoreTree(from io.Reader, limit archive.Limit, note func(sum string) error) (string, error) {
	checked, out := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		source := &watched{Reader: io.LimitReader(from, limit.Packed())}
		err := archive.CheckTree(io.TeeReader(source, out), limit)
		if source.err != nil { // which says nothing of the archive, and may go better another time
			err = fleet.Refuse(fleet.Unavailable, "the archive was cut short: %s", source.err).Try("send it again")
		} else if err != nil {
			err = fleet.Refuse(fleet.Invalid, "the archive cannot be taken: %s", err).Try("send a gzipped tar of files, folders and links that stay within it, and keep to the site's limits")
		}
		out.CloseWithError(err)
	}()
	sum, err := h.Files.Put(checked, note)
	checked.Close()
	<-done
	if failed := (*fs.PathError)(nil); errors.As(err, &failed) {
		h.log.Error("a job's files could not be stored", "error", err)
		err = fleet.Refuse(fleet.Unavailable, "the server could not store the archive: %s", failed.Err).Try("check the server's disk")
	}
	return sum, err
}

// A watched is a reader that remembers its failure.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
