package fleet

// A SecretUse says how a run is given a secret. It has one of Env and File, or both.
type SecretUse struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`  // the variable that holds it
	File string `json:"file,omitempty"` // the name of the file that holds it, in the folder OSTLER_SECRETS
	// Value is set only on the way from the server to the run, and is never stored.
	Value []byte `json:"value,omitempty"`
}
