//go:build !amd64

package main

import "errors"

func skewClock() error { return errors.New("it can be done only on amd64") }
