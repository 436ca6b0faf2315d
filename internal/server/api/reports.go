package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/report"
)

func (h *handler) listReports(ctx context.Context, _ caller, in *struct {
	Node string `query:"node"`
	Most
}) ([]api.Report, error) {
	if in.Node != "" {
		if err := h.Writer.View(func(s *control.State) error { _, err := s.Node(in.Node); return err }); err != nil {
			return nil, err
		}
	}
	reports, err := read(ctx, h, func(r store.Reader) ([]report.Report, error) {
		return report.List(r, report.Filter{Node: in.Node, Limit: in.Limit})
	})
	return each(reports, func(r report.Report) api.Report {
		return api.Report{
			Name: r.Batch + "/" + r.Job, Status: string(r.Status), Reason: r.Reason, Owner: r.Owner, Reporter: r.Reporter,
			Nodes: append([]string{}, r.Nodes...), Run: r.Run, PostedAt: r.Posted, UpdatedAt: r.Updated,
		}
	}), err
}
