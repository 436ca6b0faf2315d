// Package fleet holds the words that every kind of work shares: node, hold,
// run, evidence, label and event.
//
// It imports nothing of ours, does no I/O and reads no clock.
package fleet
