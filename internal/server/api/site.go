package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (h *handler) siteRoutes() {
	huma.Register(h.api, huma.Operation{
		OperationID: "health", Method: http.MethodGet, Path: "/health", Summary: "Check that the server is serving",
		Security: []map[string][]string{{}},
	}, h.health)
	route(h, operation{"openapi", "GET /openapi.json", fleet.RoleViewer, "Get this document"}, h.openAPI)
	route(h, operation{"get-config", "GET /config", fleet.RoleAdmin, "Get the settings file that is in force"}, h.getConfig)
	route(h, operation{"reload-config", "POST /config/reload", fleet.RoleAdmin, "Put new settings in force"}, h.reloadConfig)
}

func (h *handler) health(ctx context.Context, _ *struct {
	Leader bool `query:"leader" doc:"Fail unless this server leads."`
}) (*body[api.Health], error) {
	if err := h.Writer.Trouble(); err != nil {
		// Anyone may ask, so the details are left to the log.
		return nil, h.explain(ctx, fleet.Refuse(fleet.Unavailable, "the server cannot write to its database").Try("check its disk and its log"))
	}
	return &body[api.Health]{api.Health{Status: "ok"}}, nil
}

func (h *handler) openAPI(context.Context, caller, *struct{}) (json.RawMessage, error) {
	return json.Marshal(h.api.OpenAPI())
}

func (h *handler) getConfig(ctx context.Context, _ caller, _ *struct{}) (api.Config, error) {
	text, err := read(ctx, h, control.SiteText)
	if len(text) == 0 {
		text = config.DefaultText()
	}
	return api.Config{Text: string(text)}, err
}

// refuseMistakes makes a refusal of a file's mistakes, and leaves any other error as it is.
func refuseMistakes(err error) error {
	if mistakes := (config.Mistakes)(nil); errors.As(err, &mistakes) {
		return fleet.RefuseProblems(each(mistakes, func(m config.Mistake) fleet.Problem { return fleet.Problem{Cause: m.Error(), Remedy: m.Remedy} }))
	}
	return err
}

func (h *handler) reloadConfig(ctx context.Context, c caller, in *body[api.Reload]) (loaded api.Reloaded, err error) {
	name, text := in.Body.Name, in.Body.File
	if name == "" && text != nil {
		name = "the uploaded file"
	} else if name == "" {
		if name, text, err = h.ReadConfig(); err != nil {
			return loaded, err
		}
	}
	site, err := config.ParseSite(name, text)
	if err != nil {
		return loaded, refuseMistakes(err)
	}
	loaded.Source = name
	loaded.Categories, loaded.Rules = site.Classifier.Size()
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Reloaded, error) {
		tx.Configure(site, text, name, c.Name)
		return loaded, nil
	})
}
