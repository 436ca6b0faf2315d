package fleet

import "fmt"

// A Code says why a request was refused.
type Code string

// The reasons to refuse.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	Conflict        Code = "conflict"
	Unavailable     Code = "unavailable" // the same request may succeed later
	Busy            Code = "busy"        // the same, once the caller has fewer under way
)

// A Refusal is an error that a person can act on: a cause, and a remedy.
type Refusal struct {
	Code   Code
	Cause  string
	Remedy string
	// Problems are the faults in a request's fields, when there are any.
	Problems []Problem
	// InDoubt is set when the write may have taken effect all the same.
	InDoubt bool
}

// A Problem is a fault in one field of a request.
type Problem struct {
	Resource int    // which of the request's resources, if it has several
	Field    string // as "memory" or "env.PATH"
	Cause    string
	Remedy   string
}

// Refuse returns a refusal whose cause is formatted as by fmt.Sprintf.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Cause: fmt.Sprintf(format, args...)}
}

// Try sets the remedy, formatted as by fmt.Sprintf.
func (r *Refusal) Try(format string, args ...any) *Refusal {
	r.Remedy = fmt.Sprintf(format, args...)
	return r
}

func (r *Refusal) Error() string { return r.Cause }

// Hint is printed under the error, so wrapping never buries the remedy.
func (r *Refusal) Hint() string { return r.Remedy }

// RefuseProblems refuses a request for the faults in its fields. The first stands for them all.
func RefuseProblems(problems []Problem) *Refusal {
	return &Refusal{Code: Invalid, Cause: problems[0].Cause, Remedy: problems[0].Remedy, Problems: problems}
}

// CheckEach refuses a request with the problems of all of its resources, if they have any.
func CheckEach(resources int, check func(i int) []Problem) error {
	var all []Problem
	for i := range resources {
		for _, p := range check(i) {
			p.Resource = i
			all = append(all, p)
		}
	}
	if all != nil {
		return RefuseProblems(all)
	}
	return nil
}
