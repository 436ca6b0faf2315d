package inventory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// summary writes a sheet's mistakes or, if it has none, its nodes.
func summary(s *Sheet) string {
	var parts []string
	for _, m := range s.Mistakes {
		parts = append(parts, fmt.Sprintf("%d: %s", m.Line, m.Cause))
	}
	if parts != nil {
		return strings.Join(parts, "; ")
	}
	for _, entry := range s.Nodes {
		d, _ := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange)
		i := d.Inventory
		text := fmt.Sprintln(d.Name, d.Class, i.Address, i.Properties, i.Traits, i.Capabilities, i.Power)
		parts = append(parts, strings.Join(strings.Fields(strings.NewReplacer("map[]", "", "[]", "", "<nil>", "", "map", "").Replace(text)), " "))
	}
	return strings.Join(parts, "; ")
}

var sheets = map[string]string{
	"Host\na\nb":                        "a; b",
	"sep=;\nNode;Machine Type\na;x,y\n": "a x,y",
	"Nodes\nAs of May, 2026\n\nHostname\tCores\na\t4\n\t\nb\tn/a\nTotal\t4\n": "a [cpus:4]; b",
	"Name,CPUs\ntotal-1,4,\nName,CPUs\n,4\nKept by the lab\n# b,2\n":          "total-1 [cpus:4]",
	"Name,Hostname,CPU,Serial No.\na,a.lab,Xeon,=\"007\"":                     "a a.lab [cpu:Xeon serial_no:007]",
	"Name,Rack,Notes\na,19\" wide,\"one\n\"\"two\"\"\"":                       `a [notes:one "two" rack:19" wide]`,
	"Name,Traits,Boot mode\na,\"x; y, z\",uefi/bios":                          "a [x y z] [boot_mode:[uefi bios]]",
	"Name,Capabilities\na,\"boot_mode:uefi,bios,nics=2\"":                     "a [boot_mode:[uefi bios] nics:[2]]",
	"Name,IPMI,User,Password,Root PW\na,b:623,u,p,hunter2\nc,,u,p,":           "a &{b:623 u p 0 }; c",
	"```csv\nName,RAM\n,(GB)\na,2\n```":                                       "a [memory_mb:2048]",
	"Name,Password\na,hunter2":                                                "a",

	"":                                      "1: no row is a header with a column for the nodes' names",
	"Name,Class\n":                          "1: the sheet has a header and no nodes",
	"Name,CPUs,Cores\na,2,32":               `1: the columns "CPUs" and "Cores" both give cpus`,
	"Name,Class\na,x\n,y\na,#REF!":          `3: the row has no name; 4: Class holds the spreadsheet's error #REF!; 4: node "a" is also on line 2`,
	"Name,Notes\na,\"x\ny\"\nb,\"z\nc":      "4: a cell opens a quote and does not close it",
	"Name,memory_mb,Rack\na,1,r\nb,16,384,": "3: the row has 4 cells, and the header has 3",
	"Name,Rack,Password\na,hunter2":         "2: the row has 2 cells, and the header has 3",
}

func TestReadSheet(t *testing.T) {
	for text, want := range sheets {
		if got := summary(ReadSheet(text)); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestAmounts(t *testing.T) {
	for heading, cells := range map[string]texts{
		"memory_mb": {"16,384": "16384", "16.384": "16384", "16 384": "16384", "16'384": "16384", "16.384,00": "16384", "1,048,576": "1048576",
			"1.6384E+04": "16384", "16 GB": "16384", "512.000": errAmbiguous.Error(), "16.5": errFraction.Error(), "-1": errNotNumber.Error()},
		"RAM (GB)":  {"16": "16384", "1,5": "1536", "0.500": "512", "1 TiB": "1048576", "512MB": "512", "1,024": errAmbiguous.Error(), "16 kg": errNotNumber.Error()},
		"Memory":    {"16G": "16384", "16": errNoUnit.Error()},
		"Disk (TB)": {"1.92": "1920", "480 GB": "480"},
		"Cores":     {"4.0": "4", "8 cores": "8", "4.000": errAmbiguous.Error(), "2x8": errNotNumber.Error()},
	} {
		for cell, want := range cells {
			got, err := readAmount(readHeading(heading), cell)
			if err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("%s of %q: got %q, want %q", heading, cell, got, want)
			}
		}
	}
}

func FuzzReadSheet(f *testing.F) {
	for text := range sheets {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := ReadSheet(text)
		if len(s.Nodes) != len(s.Lines) || len(s.Nodes)+len(s.Mistakes) == 0 {
			t.Fatalf("%d nodes, %d lines and %d mistakes", len(s.Nodes), len(s.Lines), len(s.Mistakes))
		}
		for _, m := range s.Mistakes {
			if m.Line < 1 || m.Line > 1+strings.Count(text, "\n") || m.Remedy == "" {
				t.Errorf("%+v has no line or no remedy", m)
			}
		}
		for _, entry := range s.Nodes {
			if _, problems := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange); s.Mistakes == nil && problems != nil && fields(problems) != wholePower {
				t.Errorf("a sheet with no mistakes gives a node with %v", problems)
			}
		}
	})
}
