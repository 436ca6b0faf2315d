package cli

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/evidence/history"
	"github.com/ostler-fleet/ostler/internal/evidence/sacct"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// maxHistorySize is room for a million of ostler's own runs. sacct's output is streamed, and has no limit.
const maxHistorySize = 1024 * fleet.MiB

// readHistory adds a file's runs to a history, whichever format it has.
func (a *app) readHistory(path string, clock *sacct.Clock, runs *audit.History) (auditedFile, error) {
	name, in := stdinName, a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return auditedFile{}, unreadableHistory(path, err)
		}
		defer f.Close()
		name, in = path, f
	}
	text, err := openText(in)
	if err != nil {
		return auditedFile{}, unreadableHistory(name, err)
	}

	tally, err := readRuns(name, text, clock, runs.Add)
	return newAuditedFile(name, tally), err
}

// readRuns gives a text to the reader of its format.
func readRuns(name string, text *bufio.Reader, clock *sacct.Clock, add func(audit.Run)) (tally audit.Tally, err error) {
	start, _ := text.Peek(text.Size())
	start = bytes.TrimPrefix(start, []byte("\ufeff"))
	switch {
	case sacct.BeginsJSON(start):
		tally, err = sacct.ReadJSON(name, transform.NewReader(text, unicode.BOMOverride(transform.Nop)), add)
	case history.Begins(start):
		data, err := disk.Read(name, text, maxHistorySize)
		if err != nil {
			return tally, err
		}
		return history.Read(name, data, add)
	default:
		tally, err = sacct.Read(name, text, clock, add)
	}
	if err != nil && !errors.As(err, new(textfile.Mistake)) {
		err = unreadableHistory(name, err)
	}
	return tally, err
}

// openText undoes gzip and UTF-16.
func openText(in io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReader(in)
	if start, _ := text.Peek(2); string(start) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(text)
		if err != nil {
			return nil, err
		}
		text = bufio.NewReader(unzipped)
	}
	start, _ := text.Peek(2)
	order, wide := textfile.UTF16Order(start)
	if !wide {
		return text, nil
	}
	return bufio.NewReader(transform.NewReader(text, unicode.UTF16(order, unicode.UseBOM).NewDecoder())), nil
}

func unreadableHistory(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fleet.Refuse(fleet.Invalid, "cannot read %s: %s", name, pathErr.Err).Try("check its path, and that you may read it")
	}
	return fleet.Refuse(fleet.Invalid, "cannot read %s: %s", name, err).Try("check that the whole file was written")
}
