package sacct

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

// JSONCommand prints a history that has jobs' names, and in which no user can forge a row.
const JSONCommand = "sacct -a -D -X -S now-7days -E now --json"

const runJSONCommand = "give it the whole output of: " + JSONCommand

var jsonOpening = lazy.Regexp(`^\s*\{\s*"(meta|jobs|errors|warnings)"`)

// BeginsJSON reports whether text begins as the output of sacct --json does.
func BeginsJSON(text []byte) bool { return jsonOpening().Match(text) }

// ReadJSON is Read for the output of sacct --json, once or several times over. It holds one job in memory at a time.
func ReadJSON(name string, text io.Reader, add func(audit.Run)) (audit.Tally, error) {
	clock, err := NewClock(time.UTC, "")
	if err != nil {
		return audit.Tally{}, err
	}
	r := jsonReader{
		reader:  reader{name: name, clock: clock, add: add, header: newHeader(jsonColumns, "|")},
		decoder: json.NewDecoder(text),
	}
	for err == nil {
		err = r.readDocument()
	}
	var syntax *json.SyntaxError
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.Is(err, errNoMoreDocuments):
		return r.Tally, r.checkJobs()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return r.Tally, r.mistake(0, "its JSON is cut short", runJSONCommand)
	case errors.As(err, &syntax), errors.As(err, &wrongType):
		return r.Tally, r.mistake(0, fmt.Sprintf("it is not sacct's JSON, near byte %d: %s", r.decoder.InputOffset(), err), runJSONCommand)
	}
	return r.Tally, err
}

type jsonReader struct {
	reader
	decoder *json.Decoder
}

var errNoMoreDocuments = errors.New("the text has ended")

// readDocument reads what one run of sacct printed.
func (r *jsonReader) readDocument() error {
	opening, err := r.decoder.Token()
	if errors.Is(err, io.EOF) {
		return errNoMoreDocuments
	}
	if err != nil {
		return err
	}
	if opening != json.Delim('{') {
		return r.mistake(0, "something other than sacct's JSON follows it", runJSONCommand)
	}
	for r.decoder.More() {
		err := r.readMember()
		if err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return err
}

func (r *jsonReader) readMember() error {
	key, err := r.decoder.Token()
	if err != nil {
		return err
	}
	switch key {
	case "jobs":
		return r.readJobs()
	case "errors":
		return r.readErrors()
	}
	return r.decoder.Decode(new(json.RawMessage))
}

// readErrors refuses a history that sacct could not finish, since what it lacks may be a node's successes.
func (r *jsonReader) readErrors() error {
	var reported []struct {
		Description string `json:"description"`
		Error       string `json:"error"`
	}
	err := r.decoder.Decode(&reported)
	if err != nil || len(reported) == 0 {
		return err
	}
	cause := fmt.Sprintf("sacct reported an error in it: %.200q", cmp.Or(reported[0].Description, reported[0].Error))
	return r.mistake(0, cause, "mend that, and "+runJSONCommand)
}

func (r *jsonReader) readJobs() error {
	opening, err := r.decoder.Token()
	if err != nil || opening == nil {
		return err
	}
	if opening != json.Delim('[') {
		return r.mistake(0, "its jobs are not a list", runJSONCommand)
	}
	for r.decoder.More() {
		err := r.readJob()
		if err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return err
}

func (r *jsonReader) readJob() error {
	var job jsonJob
	err := r.decoder.Decode(&job)
	var wrongType *json.UnmarshalTypeError
	if errors.As(err, &wrongType) {
		r.Skip("a field of an unknown shape", 0, strings.TrimSpace(job.id()+" "+wrongType.Field))
		return nil
	}
	if err != nil {
		return err
	}
	row, bad := layout{header: r.header, cells: job.cells()}.row(r.clock)
	if bad.reason != "" {
		r.Skip(bad.reason, 0, cmp.Or(job.id(), "a job with no id"))
		return nil
	}
	r.take(row)
	return nil
}

// checkJobs refuses a file that would pass for a history in which nothing went wrong.
func (r *jsonReader) checkJobs() error {
	switch {
	case r.Runs+r.Neutral+r.Unfinished > 0:
		return nil
	case len(r.Skipped) > 0:
		first := r.Skipped[0]
		return r.mistake(0, fmt.Sprintf("no job can be read; the first, %s, has %s", first.Example, first.Reason), runJSONCommand)
	}
	return r.mistake(0, "it has no jobs", runJSONCommand)
}
