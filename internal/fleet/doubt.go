package fleet

// A Doubt is something that a restored database and the fleet do not agree on, or that cannot be checked yet.
type Doubt struct {
	Kind string // as "vm"
	ID   string // names it among all doubts
	Name string
	Node string
	Why  string
	// Choices are what a person may decide, as "adopt" and "delete". With none, only a node's report settles it.
	Choices []string
}
