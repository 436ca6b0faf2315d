// Package backup is the stored format of a site's backup.
//
// A file has three parts:
//
//	ostler backup 1      the format's version, on a line
//	...                  gzipped lines of JSON: the Header, then each Table followed by its rows
//	sha256 HEX           on a line of its own, the checksum of all before it
//
// A row is an array of null, numbers, strings and, for bytes, an array of one
// string in base 64. Nothing in it belongs to one kind of database.
package backup

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"
)

// Version is that of the format which this release writes, and the newest that it reads.
const Version = 1

const (
	magic      = "ostler backup "
	sumMark    = "\nsha256 "
	trailerLen = len(sumMark) + 64 + 1
)

// A Header says what a backup is of.
type Header struct {
	Site   string    `json:"site"`
	Epoch  string    `json:"epoch"`
	Commit int64     `json:"commit"`
	Taken  time.Time `json:"taken"`
	// Schema is the last migration that its tables have had.
	Schema int64 `json:"schema"`
	// Port is the server's own, and Addresses are where its agents look for it.
	Port      string   `json:"port"`
	Addresses []string `json:"addresses"`
}

// A Table names the values of the rows that follow it. It comes after those that it refers to.
type Table struct {
	Name    string   `json:"table"`
	Columns []string `json:"columns"`
}

func encode(value any) (any, error) {
	switch v := value.(type) {
	case nil, int64, float64, string:
		return v, nil
	case []byte:
		return []string{base64.StdEncoding.EncodeToString(v)}, nil
	}
	return nil, fmt.Errorf("a backup cannot hold a value of type %T", value)
}

func decode(value any) (any, error) {
	switch v := value.(type) {
	case nil, string:
		return v, nil
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole, nil
		}
		return v.Float64()
	case []any:
		if len(v) == 1 {
			if text, ok := v[0].(string); ok {
				return base64.StdEncoding.DecodeString(text)
			}
		}
	}
	return nil, fmt.Errorf("a row holds %.40v", value)
}
