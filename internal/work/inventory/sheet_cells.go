package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

var (
	nothing      = lazy.Regexp(`(?i)^([-–—?]+|n/?a|none|null|nan|\\N)$`)
	formulaError = lazy.Regexp(`^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|##+)$`)
)

// value returns what a cell says, or "" for any of the ways of saying nothing.
func value(cell string) string {
	if cell = tidy(cell); nothing().MatchString(cell) {
		return ""
	}
	return cell
}

func (s *Sheet) readRow(r record) api.NodeEntry {
	entry := api.NodeEntry{Name: s.name(r)}
	for i, cell := range r.cells[:min(len(r.cells), len(s.columns))] {
		switch c := s.columns[i]; {
		case c.meaning == asAnotherSecret:
		case c.meaning == unused:
			if remark := (Remark{Line: s.header.line, Cause: fmt.Sprintf("column %d, which has no heading", i+1)}); value(cell) != "" && !slices.Contains(s.Skipped, remark) {
				s.Skipped = append(s.Skipped, remark)
			}
		case c.meaning == asBMCPassword:
			if value(cell) != "" {
				entry.BMCPassword = new(strings.TrimSpace(cell))
			}
		case formulaError().MatchString(tidy(cell)):
			s.refuse(r.line, "mend the formula, or empty the cell", "%.80s holds the spreadsheet's error %.20s", c.heading, tidy(cell))
		default:
			s.readCell(r.line, c, value(cell), &entry.NodeChange)
		}
	}
	if entry.BMC != nil && *entry.BMC == "" {
		// Labs fill the same user and password down a whole column.
		entry.BMCUser, entry.BMCPassword, entry.BMCCipherSuite = nil, nil, nil
	}
	_, problems := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange)
	for _, p := range problems {
		switch {
		case p.Field == "name" && entry.Name == "":
			s.refuse(r.line, "fill it in, or delete the row", "the row has no name")
		case p.Field != wholePower: // the site may know the rest of that
			s.refuse(r.line, p.Remedy, "%s", p.Cause)
		}
	}
	return entry
}

// readCell adds a cell to a change. An empty one clears what its column sets.
func (s *Sheet) readCell(line int, c column, cell string, change *api.NodeChange) {
	switch c.meaning {
	case asClass:
		change.ResourceClass = &cell
	case asAddress:
		change.Address = &cell
	case asBMC:
		change.BMC = &cell
	case asBMCUser:
		change.BMCUser = &cell
	case asCipherSuite:
		suite, ok := parseWhole(cell)
		if change.BMCCipherSuite = &suite; !ok && cell != "" {
			s.refuse(line, "most BMCs take 3 or 17", "%.80s: %.40q is not a number", c.heading, cell)
		}
	case asRunner:
		if change.Runner = new(yes().MatchString(cell)); !*change.Runner && !no().MatchString(cell) {
			s.refuse(line, "write yes or no", "%.80s: %.40q is neither yes nor no", c.heading, cell)
		}
	case asProperty:
		setProperty(change, c.key, strings.Join(strings.Fields(cell), " "))
	case asCPUs, asMemory, asDisk:
		s.readSize(line, c, cell, change)
	case asTraits:
		change.ClearTraits, change.Traits = true, strings.Fields(strings.Join(items(cell, ",;|\n"), " "))
	case asCapability:
		if cell == "" {
			change.RemoveCapabilities = append(change.RemoveCapabilities, c.key)
		} else {
			change.Capabilities = merged(change.Capabilities, nil, map[string][]string{c.key: items(cell, ",;|/\n")})
		}
	case asCapabilities:
		all, ok := match.ParseCapabilities(strings.ReplaceAll(cell, "|", ","))
		if change.ClearCapabilities = true; !ok {
			s.refuse(line, "write each as name:value, as in boot_mode:uefi,bios", "%.80s: %.40q names no capability", c.heading, cell)
		}
		for _, one := range all[:min(len(all), maxItems+1)] {
			change.Capabilities = merged(change.Capabilities, nil, map[string][]string{one.Name: one.Values})
		}
	}
}

var (
	yes = lazy.Regexp(`(?i)^(y|yes|t|true|1|x|on|✓|ja|wahr|oui|vrai)$`)
	no  = lazy.Regexp(`(?i)^(|n|no|f|false|0|off|nein|falsch|non|faux)$`)
)

// items splits a list in a cell, with or without the brackets and quotes that a script would write.
func items(cell, separators string) (all []string) {
	for item := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if item = strings.Trim(item, `[]"' `); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func setProperty(change *api.NodeChange, name, value string) {
	if value == "" {
		change.RemoveProperties = append(change.RemoveProperties, name)
		return
	} else if change.Properties == nil {
		change.Properties = make(map[string]string)
	}
	change.Properties[name] = value
}

func (s *Sheet) readSize(line int, c column, cell string, change *api.NodeChange) {
	amount, err := readAmount(c, cell)
	setProperty(change, string(c.meaning), amount)
	if cell == "" || err == nil {
		return
	}
	remedy := "write plain digits, as 16; a size may have its unit, as 16 GB"
	if errors.Is(err, errNoUnit) {
		remedy = fmt.Sprintf("head the column %[1]s (GB) or %[1]s (MB), or put the unit in each cell", c.heading)
	} else if errors.Is(err, errAmbiguous) {
		remedy = "write it with no thousands mark and at most two decimals, as 1024 or 1.5"
	}
	s.refuse(line, remedy, "%.80s: %.40q %s", c.heading, cell, err)
}
