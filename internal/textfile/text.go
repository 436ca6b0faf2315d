// Package textfile reads the YAML and JSON that people and their tools write.
//
// It is the one place that knows about encodings, line ends and the limits on
// hostile input, so a file saved on Windows means the same to every reader.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// A Mistake is a fault in a file: where it is, its cause and its remedy.
type Mistake struct {
	File          string
	Line          int // from 1; 0 for the file as a whole
	Cause, Remedy string
}

func (m Mistake) Error() string {
	if m.Line == 0 {
		return m.File + ": " + m.Cause
	}
	return fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Cause)
}

// Hint is printed under the error.
func (m Mistake) Hint() string { return m.Remedy }

const byteOrderMark = "\ufeff"

// Text returns a file as UTF-8 with no byte-order mark and with lines that end
// in \n. Its error is a Mistake.
func Text(name string, data []byte) ([]byte, error) {
	const remedy = "check that it is the right file, and save it as UTF-8"
	if order, ok := UTF16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, Mistake{name, lineAt(decoded, len(decoded)), "the UTF-16 text ends in the middle of a character", remedy}
		}
		data = decoded
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	for _, lineEnd := range []string{"\r\n", "\r", "\n" + byteOrderMark} { // the last is left by joining files
		if bytes.Contains(data, []byte(lineEnd)) {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}

	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, Mistake{name, number, "this is not UTF-8 or UTF-16 text", remedy}
		}
	}
	return data, nil
}

// UTF16Order recognises UTF-16 by its mark or, since YAML and JSON begin with
// an ASCII character, by the zero byte beside that character.
func UTF16Order(data []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

// lineAt returns the number of the line that holds a byte.
func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
