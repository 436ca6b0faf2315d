package api

import "time"

// A Secret is a secret without its value, which no reply holds.
type Secret struct {
	Name      string    `json:"name"`
	Owner     string    `json:"owner"`
	Sharing   Sharing   `json:"sharing"`
	UsedBy    []string  `json:"used_by" nullable:"false" doc:"The unfinished jobs and the services that take it."`
	Trouble   string    `json:"trouble,omitempty" doc:"Why the server cannot open it."`
	CreatedAt time.Time `json:"created_at"`
	SetAt     time.Time `json:"set_at"`
}

// Sharing says whose work may take a secret, besides its owner's.
type Sharing struct {
	Everyone bool     `json:"everyone,omitempty"`
	Users    []string `json:"users,omitempty" nullable:"false"`
}

// A SecretValue sets a secret.
type SecretValue struct {
	Value   []byte   `json:"value" doc:"In base64. At most 64Ki."`
	Sharing *Sharing `json:"sharing,omitempty" doc:"By default, as it was; a new secret is not shared."`
}
