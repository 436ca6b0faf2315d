package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// A Reader is a snapshot, or the write transaction.
type Reader interface {
	query(text string, args []any) (*sql.Rows, error)
}

// Select returns a T for each row, never nil. fields gives the places in a T that the columns fill.
func Select[T any](r Reader, fields func(*T) []any, text string, args ...any) ([]T, error) {
	rows, err := r.query(text, portable(args))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// First is Select for a query that has at most one row.
func First[T any](r Reader, fields func(*T) []any, text string, args ...any) (row T, found bool, err error) {
	all, err := Select(r, fields, text, args...)
	if len(all) == 0 {
		return row, false, err
	}
	return all[0], true, nil
}

// Column is the fields argument for a query of one column.
func Column[T any](v *T) []any { return []any{v} }

// JSONColumn is the fields argument for a query of one Document.
func JSONColumn[T any](v *T) []any { return []any{JSON(v)} }

// A Where builds the conditions of a query from the filters that are set.
type Where struct {
	conditions []string
	Args       []any
}

// And adds a condition, in which each ? stands for the next of args.
func (w *Where) And(condition string, args ...any) {
	for _, arg := range args {
		w.Args = append(w.Args, arg)
		condition = strings.Replace(condition, "?", fmt.Sprintf("$%d", len(w.Args)), 1)
	}
	w.conditions = append(w.conditions, condition)
}

// Equal requires column to have the value, unless the value is empty. It also
// says that the column is not empty, which lets a partial index serve.
func (w *Where) Equal(column, value string) {
	if value != "" {
		w.And(column+" = ? AND "+column+" <> ''", value)
	}
}

// Prefix requires an id to start with prefix. A range uses the index where LIKE would not.
func (w *Where) Prefix(column, prefix string) {
	w.And(column+" >= ? AND "+column+" < ? AND substr("+column+", 1, ?) = ?", prefix, prefix+"g", len(prefix), prefix)
}

func (w *Where) String() string {
	if len(w.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.conditions, " AND ")
}

// portable turns arguments into values that both databases store alike.
func portable(args []any) []any {
	for i, arg := range args {
		switch v := arg.(type) {
		case time.Time:
			args[i] = int64(0)
			if !v.IsZero() {
				args[i] = v.UnixMicro()
			}
		case bool:
			args[i] = int64(0)
			if v {
				args[i] = int64(1)
			}
		case []byte:
			if v == nil {
				args[i] = []byte{}
			}
		case driver.Valuer:
		default:
			switch value := reflect.ValueOf(arg); value.Kind() {
			case reflect.String:
				// PostgreSQL refuses NUL and invalid UTF-8 in text, and a job can write either.
				args[i] = strings.ReplaceAll(strings.ToValidUTF8(value.String(), "\uFFFD"), "\x00", "\uFFFD")
			case reflect.Int, reflect.Int64:
				args[i] = value.Int()
			}
		}
	}
	return args
}

// Time is the place for a column that holds a time.
func Time(t *time.Time) sql.Scanner { return timeColumn{t} }

type timeColumn struct{ t *time.Time }

func (c timeColumn) Scan(src any) error {
	micros, ok := src.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", src)
	}
	if micros != 0 {
		*c.t = time.UnixMicro(micros).UTC()
	}
	return nil
}

// A Document is a value that is stored as JSON text. It serves as an argument
// and as the place for a column.
type Document[T any] struct{ v *T }

// JSON returns v as a Document.
func JSON[T any](v *T) Document[T] { return Document[T]{v} }

// Value implements driver.Valuer.
func (d Document[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(d.v)
	return string(text), err
}

// Scan implements sql.Scanner.
func (d Document[T]) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return errors.New("a document is not stored as text")
	}
	return json.Unmarshal([]byte(text), d.v)
}
