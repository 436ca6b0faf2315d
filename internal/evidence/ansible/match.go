// Package ansible reads the failure log that a playbook leaves, and holds what
// a playbook is given: its inventory, and the plugin that writes the log.
package ansible

import "slices"

// A Failure is what one host's failed task said.
type Failure struct {
	Host    string // as the log spells it
	Message string // on one line
}

// Match returns the first message of each host that a pattern matches, in the
// log's order. If damage is not nil, the matches are from what could be read.
func Match(log []byte, p Patterns) (matches []Failure, damage error) {
	records, damage := read(log)
	matched := make(map[string]bool)
	for _, r := range records {
		if matched[r.host] {
			continue
		}
		if i := slices.IndexFunc(r.messages, func(m string) bool { return p.Index(m) >= 0 }); i >= 0 {
			matched[r.host] = true
			matches = append(matches, Failure{r.host, r.messages[i]})
		}
	}
	return matches, damage
}

// Failures returns every host in a log, in order, with its first message. That
// is empty if the host left none, as under no_log.
func Failures(log []byte) []Failure {
	records, _ := read(log)
	var failures []Failure
	index := make(map[string]int)
	for _, r := range records {
		i, seen := index[r.host]
		if !seen {
			i, index[r.host] = len(failures), len(failures)
			failures = append(failures, Failure{Host: r.host})
		}
		if failures[i].Message == "" && len(r.messages) > 0 {
			failures[i].Message = r.messages[0]
		}
	}
	return failures
}

// IsLog reports whether a file, of any size, begins as a failure log does.
func IsLog(data []byte) bool {
	records, _ := read(data[:min(len(data), 64<<10)])
	return len(records) > 0 && records[0].typical
}
