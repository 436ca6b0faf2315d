// Package ansible reads the failure log that a playbook leaves, and holds what
// a playbook is given: its inventory, and the plugin that writes the log.
package ansible

import "slices"

// A Failure is what one host's failed task said.
type Failure struct {
	Host    string // as the log spells it
	Message string // on one line
}

// A Log is a failure log that has been read.
type Log struct {
	// Damage is set if only part of it could be. That part still counts.
	Damage  error
	records []record
}

// Read reads a failure log.
func Read(data []byte) Log {
	records, damage := read(data)
	return Log{damage, records}
}

// Match returns the first message of each host that a pattern matches, in the log's order.
func (l Log) Match(p Patterns) (matches []Failure) {
	matched := make(map[string]bool)
	for _, r := range l.records {
		if matched[r.host] {
			continue
		}
		if i := slices.IndexFunc(r.messages, func(m string) bool { return p.Index(m) >= 0 }); i >= 0 {
			matched[r.host] = true
			matches = append(matches, Failure{r.host, r.messages[i]})
		}
	}
	return matches
}

// Failures returns every host in a log, in order, with its first message. That
// is empty if the host left none, as under no_log.
func (l Log) Failures() []Failure {
	var failures []Failure
	index := make(map[string]int)
	for _, r := range l.records {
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
