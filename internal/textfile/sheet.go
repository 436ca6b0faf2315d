package textfile

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// SheetText is Text for a file that a spreadsheet saved. One that is neither
// UTF-8 nor UTF-16 is read as Windows-1252, which Excel writes by default.
func SheetText(name string, data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return nil, Mistake{name, 0, "this is a workbook, not text", "save the sheet as CSV"}
	}
	if _, wide := UTF16Order(data); !wide && !utf8.Valid(data) {
		var err error
		if data, err = charmap.Windows1252.NewDecoder().Bytes(bytes.TrimPrefix(data, []byte(byteOrderMark))); err != nil {
			return nil, err
		}
	}
	return Text(name, bytes.TrimSuffix(data, []byte("\n\x1a"))) // DOS's end of file
}
