package api

import "time"

// ServersHeader is on every reply of a site that can have standbys. It lists their addresses, with commas between, and the leader's first.
const ServersHeader = "Ostler-Servers"

// SiteHeader comes with ServersHeader, and tells one site's servers from another's.
const SiteHeader = "Ostler-Site"

// CodeNotLeader is the code of a standby's redirection.
const CodeNotLeader = "not_leader"

// The states of a server.
const (
	ServerLeader  = "leader"
	ServerStandby = "standby"
	ServerSilent  = "silent"
)

// A Server is one of a site's servers.
type Server struct {
	ID          string    `json:"id"`
	Addresses   []string  `json:"addresses" nullable:"false"`
	Host        string    `json:"host"`
	State       string    `json:"state" enum:"leader,standby,silent"`
	SeenAt      time.Time `json:"seen_at"`
	SharesFiles bool      `json:"shares_files" doc:"It has the leader's folder of archives, images and jobs' files."`
}
