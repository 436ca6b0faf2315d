package main

import (
	"errors"
	"os"
	"syscall"
)

// offsets points at the seconds to add to each clock, and vdso at the kernel's clock_gettime.
//
//nolint:unused // the assembly uses them
var (
	offsets *byte
	vdso    uintptr
)

// intercept has the runtime call skewed in place of the vDSO. It reports false if there is none.
func intercept() bool

// skewed is clock_gettime, with C's calling convention.
func skewed() //nolint:unused // the assembly uses it

// skewClock offsets the wall clock and the monotonic clock by the two int64s in the file
// beside the program, and follows changes to them at once.
//
// Go does not go through libc, so libfaketime has no effect, and to patch package time would
// recompile every dependency. A keeper gets no environment, and does run its agent's program.
func skewClock() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	file, err := os.Open(self + ".clock")
	if err != nil {
		return err
	}
	defer file.Close()
	shared, err := syscall.Mmap(int(file.Fd()), 0, 16, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	if offsets = &shared[0]; !intercept() {
		return errors.New("this kernel has no vDSO")
	}
	return nil
}
