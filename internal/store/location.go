package store

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// meantForPostgres matches what must not be taken for a file's name, which messages quote.
var meantForPostgres = regexp.MustCompile(`(?i)^\W*postgres(ql)?:|(^|\s)(host|dbname|password)\s*=`)

// mayHoldAt matches the parameters whose values have a use for @.
var mayHoldAt = regexp.MustCompile(`(^|&)(user|password|passfile|host|dbname|options|application_name|servicefile|(ssl|krb)[a-z]+)=[^&]*`)

// IsPostgres reports whether a location is a postgres:// URL.
func IsPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// checkLocation refuses, without quoting it, a location whose password the driver's own errors would show.
func checkLocation(location string) error {
	refuse := func(why string) error {
		return fleet.Refuse(fleet.Invalid, "the database's URL cannot be read: %s", why).
			Try("write it as postgres://USER:PASSWORD@HOST/NAME, with %%XX for any of @ / ? # %% in the password")
	}
	if !IsPostgres(location) {
		if meantForPostgres.MatchString(location) {
			return refuse("it does not begin with postgres://")
		}
		return nil
	}
	// A password with / or ? in it is taken for the start of the path or of the parameters.
	u, err := url.Parse(location)
	if err != nil || strings.Contains(location, "#") || strings.Contains(u.EscapedPath(), "@") || strings.Contains(mayHoldAt.ReplaceAllString(u.RawQuery, ""), "@") {
		return refuse("it is malformed")
	}
	if _, err := pgconn.ParseConfig(location); err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			return refuse(cause.Error())
		}
		return refuse("one of its parameters is wrong")
	}
	return nil
}

// Describe returns enough of a postgres:// URL to tell which database it is, and no password.
func Describe(location string) string {
	u, err := url.Parse(location)
	if err != nil {
		return "PostgreSQL"
	}
	shown, query := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}, url.Values{}
	if u.User != nil {
		shown.User = url.User(u.User.Username())
	}
	for _, name := range []string{"host", "port", "dbname", "service", "search_path"} {
		if value := u.Query().Get(name); value != "" {
			query.Set(name, value)
		}
	}
	shown.RawQuery = strings.ReplaceAll(query.Encode(), "%2F", "/")
	return shown.String()
}
