package api

import (
	"fmt"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Paging is the parameters of a list that comes in pages.
type Paging struct {
	After string `query:"after" doc:"The cursor that the previous page gave as next."`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// cursor reads the cursor as fmt.Sscanf does, if there is one.
func (p Paging) cursor(format string, into ...any) error {
	if p.After == "" {
		return nil
	}
	if _, err := fmt.Sscanf(p.After, format, into...); err != nil {
		return fleet.Refuse(fleet.Invalid, "%.80q is not a cursor of this list", p.After).Try("give the one that the previous page had as next")
	}
	return nil
}

// Most is the parameter of a list that is cut short, rather than paged.
type Most struct {
	Limit int `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}
