package archive

import (
	"archive/tar"
	"io"
	"maps"
	"slices"
	"time"
)

// clockLag is more than the kernel's clock for files can be behind the one that programs read.
const clockLag = 20 * time.Millisecond

// fitTimes returns the times that a tree's entries get on a machine which keeps times to a precision.
//
// Programs such as make go by the order of times, so that is kept. A time moves only if it is in the machine's
// future, where a file would seem newer than whatever is made from it, or if it would be the same as a later one.
// A tree that was packed without times, which then are all the start of 1970, gets none.
func fitTimes(times map[string]time.Time, now time.Time, precision time.Duration) map[string]time.Time {
	names := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return times[b].Compare(times[a]) })
	if len(names) == 0 || times[names[0]].Equal(time.Unix(0, 0)) {
		return nil
	}
	ceiling := now
	if times[names[0]].After(now) {
		ceiling = now.Add(-clockLag)
	}
	fitted := make(map[string]time.Time, len(names))
	for i, name := range names {
		if i > 0 && times[name].Equal(times[names[i-1]]) {
			fitted[name] = fitted[names[i-1]]
			continue
		}
		at := times[name]
		if at.After(ceiling) {
			at = ceiling
		}
		fitted[name] = at.Truncate(precision)
		ceiling = fitted[name].Add(-precision)
	}
	return fitted
}

// InWholeSeconds copies a tree for a tar that drops fractions of seconds, as busybox's does.
// Files that were written within one second keep their order, by going back in time.
func InWholeSeconds(to io.Writer, from io.ReadSeeker, now time.Time) error {
	times := make(map[string]time.Time)
	err := readTree(from, unlimited, func(h *tar.Header, _ []string, _ io.Reader) error {
		if h.Typeflag == tar.TypeReg {
			times[h.Name] = h.ModTime
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return err
	}
	fitted := fitTimes(times, now, time.Second)
	w := newTreeWriter(to, nil, unlimited)
	w.refused = func(e *EntryError) error { return e }
	err = readTree(from, unlimited, func(h *tar.Header, _ []string, data io.Reader) error {
		at, found := fitted[h.Name]
		if !found {
			at = now.Truncate(time.Second)
		}
		h.ModTime = at
		return w.add(*h, data)
	})
	if err != nil {
		return err
	}
	return w.close()
}
