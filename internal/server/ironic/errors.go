package ironic

import (
	"errors"
	"net/http"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A fault is a refusal with a status that ostler's own have no code for.
type fault struct {
	status int
	text   string
}

func (f *fault) Error() string { return f.text }

func invalid(remedy, format string, args ...any) error {
	return fleet.Refuse(fleet.Invalid, format, args...).Try("%s", remedy)
}

// explain puts an error in Ironic's shape, which is JSON within a string.
func (c *call) explain(err error) (status int, body any) {
	f, ok := errors.AsType[*fault](err)
	if !ok {
		e := c.site.Explain(c.Context(), err)
		if f = (&fault{e.Status, e.Message}); e.Remedy != "" {
			f.text += "; " + e.Remedy
		}
	}
	inner := struct {
		Code  string  `json:"faultcode"`
		Text  string  `json:"faultstring"`
		Debug *string `json:"debuginfo"`
	}{Code: "Client", Text: f.text}
	switch {
	case f.status == http.StatusUnprocessableEntity:
		f.status = http.StatusBadRequest
	case f.status == http.StatusUnauthorized:
		c.header.Set("WWW-Authenticate", `Basic realm="ostler"`)
		return f.status, object{"error": raw(object{"message": raw(f.text), "code": raw(f.status)})}
	case f.status >= http.StatusInternalServerError:
		inner.Code = "Server"
	}
	return f.status, object{"error_message": raw(string(raw(inner)))}
}
