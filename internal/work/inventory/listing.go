package inventory

import (
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// listingFormats are the programs whose lists of nodes can be imported. The first that knows an item reads it.
var listingFormats = []listingFormat{
	teuthologyFormat,
	ironicFormat,
}

type listingFormat struct {
	command string   // that prints it
	marks   []string // keys, any of which tells it from the others
	// read may remark on the item with s.skip and s.refuse.
	read func(s *Sheet, item Item) (api.NodeEntry, error)
}

// An Item is one node of another program's list.
type Item struct {
	Line int
	Keys []string
	// Decode fills a struct, whose fields need both json and yaml tags.
	Decode func(target any) error
}

// A line of a quoted cell may start with JSON too, but there its quotes are doubled.
var listingStart = lazy.Regexp(`(?m:^\s*(\[\s*)?\{\s*"[^"])|^\s*(\[\s*)?\{\s*\}|^\s*\[\s*\]\s*$`)

// IsListing reports whether a file has JSON, whatever stands before that, and so is no spreadsheet.
func IsListing(text []byte) bool { return listingStart().Match(text) }

// ReadListing reads another program's list of nodes.
func ReadListing(items []Item) *Sheet {
	s, lines := &Sheet{Listing: true}, make(map[string]int)
	remedy := "give the output of"
	for i, f := range listingFormats {
		if i > 0 {
			remedy += ", or of"
		}
		remedy += ": " + f.command
	}
	if len(items) == 0 {
		s.refuse(1, remedy, "the list has no nodes")
	}
	for _, item := range items {
		i := slices.IndexFunc(listingFormats, func(f listingFormat) bool {
			return slices.ContainsFunc(f.marks, func(key string) bool { return slices.Contains(item.Keys, key) })
		})
		if i < 0 {
			s.refuse(item.Line, remedy, "this is not a node as any known program lists one")
			continue
		}
		entry, err := listingFormats[i].read(s, item)
		if err != nil {
			s.refuse(item.Line, "give the output of "+listingFormats[i].command+" as it is", "%v", err)
			continue
		}
		_, problems := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange)
		for _, p := range problems {
			if p.Field != wholePower { // the site may know the rest of that
				s.refuse(item.Line, p.Remedy, "%s", p.Cause)
			}
		}
		s.add(item.Line, entry, lines)
	}
	return s
}
