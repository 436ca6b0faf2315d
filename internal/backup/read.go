package backup

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Reader reads a backup that is known to be whole.
type Reader struct {
	Header
	name  string
	lines *json.Decoder
}

// Open checks all of a backup before it reads any. name is for messages.
func Open(name string, file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{name: name}
	start, err := r.checkVersion(file, size)
	if err != nil {
		return nil, err
	}
	end := size - int64(trailerLen)
	if end < start {
		return nil, r.cutShort()
	}
	trailer, sum := make([]byte, trailerLen), sha256.New()
	_, err = io.Copy(sum, io.NewSectionReader(file, 0, end))
	if err == nil {
		_, err = file.ReadAt(trailer, end)
	}
	switch want := hex.EncodeToString(sum.Sum(nil)); {
	case err != nil:
		return nil, r.unreadable(err)
	case !bytes.HasPrefix(trailer, []byte(sumMark)):
		return nil, r.cutShort()
	case string(trailer) != sumMark+want+"\n":
		return nil, r.damaged(errors.New("its checksum does not match"))
	}
	unzipped, err := gzip.NewReader(io.NewSectionReader(file, start, end-start))
	if err != nil {
		return nil, r.damaged(err)
	}
	r.lines = json.NewDecoder(unzipped)
	if err := r.lines.Decode(&r.Header); err != nil {
		return nil, r.damaged(err)
	}
	return r, nil
}

// checkVersion returns where the first line ends.
func (r *Reader) checkVersion(file io.ReaderAt, size int64) (int64, error) {
	start := make([]byte, min(size, int64(len(magic))+10))
	if _, err := file.ReadAt(start, 0); err != nil && size > 0 {
		return 0, r.unreadable(err)
	}
	first, _, whole := strings.Cut(string(start), "\n")
	version, err := strconv.Atoi(strings.TrimPrefix(first, magic))
	switch {
	case size == 0:
		return 0, fleet.Refuse(fleet.Invalid, "%s is empty", r.name).Try("give a file that `ostler backup` wrote")
	case !whole && strings.HasPrefix(magic+strconv.Itoa(Version), first):
		return 0, r.cutShort()
	case !strings.HasPrefix(first, magic):
		return 0, fleet.Refuse(fleet.Invalid, "%s is not a backup of ostler", r.name).Try("give a file that `ostler backup` wrote, as it wrote it")
	case err != nil || !whole || version < 1:
		return 0, r.damaged(errors.New("its first line names no version"))
	case version > Version:
		return 0, fleet.Refuse(fleet.Conflict, "%s has format %d, and this release reads only up to %d", r.name, version, Version).Try("restore it with the newer release of ostler that wrote it")
	}
	return int64(len(first)) + 1, nil
}

// Each calls table at the start of each table, and row for each of its rows.
func (r *Reader) Each(table func(Table) error, row func([]any) error) error {
	var current Table
	for {
		var line json.RawMessage
		err := r.lines.Decode(&line)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.damaged(err)
		}
		if line[0] == '{' {
			current = Table{}
			if err := json.Unmarshal(line, &current); err != nil {
				return r.damaged(err)
			}
			err = table(current)
		} else if values, bad := parseRow(line, current); bad != nil {
			err = r.damaged(bad)
		} else {
			err = row(values)
		}
		if err != nil {
			return err
		}
	}
}

func parseRow(line []byte, t Table) (values []any, err error) {
	row := json.NewDecoder(bytes.NewReader(line))
	row.UseNumber()
	if err := row.Decode(&values); err != nil {
		return nil, err
	} else if len(values) != len(t.Columns) || len(values) == 0 {
		return nil, fmt.Errorf("a row does not fit table %q", t.Name)
	}
	for i := range values {
		if values[i], err = decode(values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r *Reader) cutShort() error {
	return fleet.Refuse(fleet.Invalid, "%s is cut short: it does not end with a backup's checksum", r.name).Try("copy it again, or use another backup")
}

func (r *Reader) damaged(why error) error {
	return fleet.Refuse(fleet.Invalid, "%s is damaged: %s", r.name, why).Try("copy it again, or use another backup")
}

func (r *Reader) unreadable(why error) error {
	return fleet.Refuse(fleet.Invalid, "cannot read %s: %s", r.name, why).Try("check its disk, or use another backup")
}
