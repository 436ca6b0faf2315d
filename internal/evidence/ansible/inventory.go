package ansible

import (
	"fmt"
	"strings"
)

// A Host is one of a job's targets. Without an address, Ansible connects to its name.
type Host struct{ Name, Address string }

// Inventory returns a YAML inventory that has the hosts in the group "targets".
// Ansible reads it only from a file whose name ends in .yaml or .yml.
func Inventory(targets []Host) string {
	if len(targets) == 0 {
		return "targets:\n  hosts: {}\n"
	}
	var b strings.Builder
	b.WriteString("targets:\n  hosts:\n")
	for _, h := range targets {
		// Quoted, or 010 and no would be a number and a boolean. YAML has all of Go's escapes.
		fmt.Fprintf(&b, "    %q:\n", h.Name)
		if h.Address != "" {
			fmt.Fprintf(&b, "      ansible_host: %q\n", h.Address)
		}
	}
	return b.String()
}
