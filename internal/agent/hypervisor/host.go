// Package hypervisor carries out the server's calls on a node's guests.
package hypervisor
