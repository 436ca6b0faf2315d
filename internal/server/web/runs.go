package web

import (
	"fmt"
	"strconv"

	"github.com/ostler-fleet/ostler/api"
)

// logTail is how much of an ended run's output a page begins with.
const logTail = 128 << 10

type runCard struct {
	api.Run
	Log logPane
}

// A logPane is filled in by the page's script.
type logPane struct {
	Run           string
	Offset        int64
	Allowed, Open bool
}

func cards(runs []api.Run, allowed bool) []runCard {
	all := make([]runCard, len(runs))
	for i, r := range runs {
		all[i] = runCard{r, logPane{Run: r.ID, Offset: max(r.OutputBytes-logTail, 0), Allowed: allowed && r.Workload == "" && r.Report == ""}}
	}
	return all
}

func runPage(v *visit) (renderer, error) {
	run, err := v.api.Run(v.ctx(), v.PathValue("run"))
	// Its pane says so, if the output is somebody else's.
	card := cards([]api.Run{run}, v.token.Manages(v.token.Name))[0]
	card.Log.Open = true
	return show("run", "jobs", runName(run), card), err
}

// A logStretch is what the script is sent. With Error, there is nothing more for now.
type logStretch struct {
	api.Output
	Error string `json:"error,omitempty"`
}

func (h *handler) readLog(v *visit) error {
	offset, _ := strconv.ParseInt(v.param("offset"), 10, 64) // anything else is the start
	out, err := v.api.Output(v.ctx(), v.PathValue("run"), offset, false)
	stretch := logStretch{Output: out}
	if err != nil {
		refusal := h.API.Explain(v.ctx(), err)
		stretch.Error, stretch.Next, stretch.Done = sentence(refusal.Message), offset, refusal.Status < 500
	}
	return sendJSON(v, stretch, nil)
}

// wholeOutput sends all that a run has printed so far, as plain text.
func wholeOutput(v *visit) error {
	for offset := int64(0); ; {
		out, err := v.api.Output(v.ctx(), v.PathValue("run"), offset, false)
		if err != nil && offset == 0 {
			return err
		} else if err != nil {
			fmt.Fprintf(v.w, "\n[%s]\n", err)
			return nil
		}
		if v.w.Header().Set("Content-Type", "text/plain; charset=utf-8"); out.Skipped > 0 {
			fmt.Fprintf(v.w, "\n[%d bytes are no longer kept]\n", out.Skipped)
		}
		for _, piece := range out.Pieces {
			_, _ = v.w.Write(piece.Data) // if the browser has gone, the next read fails
		}
		if out.Done || out.Next == offset {
			return nil
		}
		offset = out.Next
	}
}

func (h *handler) keptFiles(v *visit) error {
	return h.API.SendFiles(v.w, v.Request, v.token, v.PathValue("run"))
}
