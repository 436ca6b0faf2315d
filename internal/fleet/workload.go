package fleet

// A Workload says which runs compare with each other: one owner's runs of one command.
type Workload struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
}
