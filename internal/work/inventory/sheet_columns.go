package inventory

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// A meaning is what a column says of each node.
type meaning string

const (
	unused          meaning = ""
	asProperty      meaning = "a property"
	asCapability    meaning = "a capability"
	asName          meaning = "the name"
	asClass         meaning = "the class"
	asAddress       meaning = "the address"
	asCPUs          meaning = match.CPUs
	asMemory        meaning = match.MemoryMB
	asDisk          meaning = match.LocalGB
	asTraits        meaning = "the traits"
	asCapabilities  meaning = "the capabilities"
	asRunner        meaning = "whether it is a runner"
	asBMC           meaning = "the BMC"
	asBMCUser       meaning = "the BMC's user"
	asBMCPassword   meaning = "the BMC's password"
	asCipherSuite   meaning = "the BMC's cipher suite"
	asAnotherSecret meaning = "a secret"
)

// A column is a heading, understood.
type column struct {
	heading string
	meaning meaning
	key     string // of its property or capability
	unit    string // of its sizes, as "gb"
}

// nameHeadings are in order of preference, since a sheet may have several.
var nameHeadings = []string{"name", "nodename", "node", "hostname", "host", "machinename", "machine", "servername", "server", "systemname", "system", "devicename", "fqdn", "nodes", "hosts"}

const bmcWord = `(bmc|ipmi|ilo|i?drac|oob|power)`

// headings match a heading's letters and digits, in lower case.
var headings = []struct {
	meaning meaning
	syntax  func() *regexp.Regexp
}{
	{asName, whole(strings.Join(nameHeadings, "|"))},
	{asClass, whole(`(resource|node|machine)?class|(machine|node)type`)},
	{asAddress, whole(`(host|ssh)?(address|ip|ipaddr|ipaddress|ipv4|ipv4address)`)},
	{asCPUs, whole(`(n|num|no|noof|numberof|total)?(v?cpus|vcpu|(cpu)?cores)|(cpu|core)count`)},
	{asMemory, whole(`(total)?(ram|mem|memory)(size)?(in)?(?P<unit>[mgt]i?b)?`)},
	{asDisk, whole(`(local|disk|storage)(size)?(in)?(?P<unit>[gt]i?b)`)},
	{asTraits, whole(`traits?`)},
	{asCapabilities, whole(`capabilit(y|ies)`)},
	{asRunner, whole(`(is)?runner`)},
	{asBMC, whole(`(bmc|ipmi|ilo|i?drac|oob){1,2}(ip|addr|address|ipaddress|host|hostname)?|poweraddress`)},
	{asBMCUser, whole(bmcWord + `(user|username|login)`)},
	{asBMCPassword, whole(bmcWord + `(password|passwd|pass|pwd|pw)`)},
	{asCipherSuite, whole(bmcWord + `?cipher(suite)?`)},
}

var (
	bareUser        = whole(`user|username|login`)
	barePassword    = whole(`password|passwd|pass|pwd|pw`)
	otherHost       = whole(`hostname|host|fqdn`)
	architecture    = whole(`(cpu)?arch(itecture)?`)
	namedCapability = lazy.Regexp(`(?i)^capabilit(?:y|ies) ?[:.] ?(.+)$`)
)

func whole(pattern string) func() *regexp.Regexp { return lazy.Regexp(`^(?:` + pattern + `)$`) }

// propertyKey turns "Serial No." into serial_no.
func propertyKey(heading string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) }), "_")
}

func (c column) letters() string { return strings.ReplaceAll(propertyKey(c.heading), "_", "") }

func readHeading(cell string) column {
	heading := strings.Join(strings.Fields(tidy(cell)), " ")
	c := column{heading: heading, meaning: asProperty, key: propertyKey(heading)}
	letters := c.letters()
	for _, h := range headings {
		if m := h.syntax().FindStringSubmatch(letters); m != nil {
			if i := h.syntax().SubexpIndex("unit"); i >= 0 {
				c.unit = m[i]
			}
			c.meaning = h.meaning
			return c
		}
	}
	switch named := namedCapability().FindStringSubmatch(heading); {
	case letters == "", strings.HasPrefix(c.key, "unnamed_"): // pandas writes Unnamed: 0
		c.meaning = unused
	case secretName().MatchString(c.key), secretName().MatchString(letters):
		c.meaning = asAnotherSecret
	case named != nil:
		c.meaning, c.key = asCapability, named[1]
	case letters == "bootmode", letters == "bootmodes":
		c.meaning, c.key = asCapability, "boot_mode"
	case architecture().MatchString(letters):
		c.key = match.CPUArch
	}
	return c
}

// likeness says how much a row looks like the header: 0 if it names no nodes.
func likeness(r record) int {
	if len(r.cells) > maxColumns {
		return 0
	}
	known := make(map[meaning]bool)
	for _, cell := range r.cells {
		if c := readHeading(cell); c.meaning != unused && c.meaning != asProperty {
			known[c.meaning] = true
		}
	}
	if !known[asName] {
		return 0
	}
	return 2*len(known) + min(len(r.filled())-1, 1) // a title has one cell
}

// readHeader gives each column its meaning, in the light of the others and of the rows.
func readHeader(header record, rows []record) []column {
	columns := make([]column, len(header.cells))
	for i, cell := range header.cells {
		columns[i] = readHeading(cell)
	}
	has := func(m meaning) bool {
		return slices.ContainsFunc(columns, func(c column) bool { return c.meaning == m })
	}
	name := nameHeadings[slices.IndexFunc(nameHeadings, func(h string) bool {
		return slices.ContainsFunc(columns, func(c column) bool { return c.letters() == h })
	})]
	var before meaning
	for i := range columns {
		switch c, letters := &columns[i], columns[i].letters(); {
		case c.meaning == asName && letters == name:
		case c.meaning == asName && otherHost().MatchString(letters) && !has(asAddress):
			c.meaning = asAddress
		case c.meaning == asName:
			c.meaning = asProperty
		case letters == "cpu" && !has(asCPUs) && holdsNumbers(rows, i): // as often it holds the model
			c.meaning = asCPUs
		case before == asBMC && bareUser().MatchString(letters) && !has(asBMCUser):
			c.meaning = asBMCUser
		case (before == asBMC || before == asBMCUser) && barePassword().MatchString(letters) && !has(asBMCPassword):
			c.meaning = asBMCPassword
		}
		before = columns[i].meaning
	}
	return columns
}

// holdsNumbers reports whether the first row that has a column has a number there.
func holdsNumbers(rows []record, i int) bool {
	for _, r := range rows {
		if i < len(r.cells) && value(r.cells[i]) != "" {
			return wholeNumber().MatchString(value(r.cells[i]))
		}
	}
	return false
}

// target names what a column sets. No two may set the same.
func (c column) target() string {
	if c.meaning == asProperty || c.meaning == asCapability {
		return string(c.meaning) + " named " + c.key
	}
	return string(c.meaning)
}

func (s *Sheet) checkColumns() {
	first := make(map[string]string)
	for i, c := range s.columns {
		switch other, twice := first[c.target()]; {
		case c.meaning == asAnotherSecret:
			s.skip(s.header.line, "the column %.80q, which looks like a password; if it is the BMC's, head it BMC password", c.heading)
		case c.meaning == unused:
		case twice:
			s.refuse(s.header.line, "rename or delete one of the two", "the columns %.80q and %.80q both give %s", other, c.heading, c.target())
			s.columns[i].meaning = asAnotherSecret // which is passed over
		default:
			first[c.target()] = c.heading
		}
	}
}
