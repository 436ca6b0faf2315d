package structure

import (
	"database/sql"
	"go/ast"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

var (
	// One without a WHERE is only the start of a query.
	statement = regexp.MustCompile(`(?s)^(SELECT|UPDATE|DELETE|WITH)\b.*\bWHERE\b`)
	oldest    = regexp.MustCompile(`\(SELECT seq FROM \w+ ORDER BY seq LIMIT \$\d\)`) // its scan stops at the limit
	parameter = regexp.MustCompile(`\$\d+`)
	// history matches the tables that grow with the work done, and gives the name that a plan calls each by.
	history = regexp.MustCompile(`\b(?:FROM|JOIN|UPDATE) (runs|events|jobs|leases|replies|operations|reports)\b(?: ([a-z])\b)?`)
)

// text returns a string expression, with 1 for each part that is no literal, which stands well for a list of columns.
func text(n ast.Node) string {
	switch n := n.(type) {
	case *ast.BasicLit:
		s, _ := strconv.Unquote(n.Value)
		return s
	case *ast.BinaryExpr:
		return text(n.X) + text(n.Y)
	default:
		return "1"
	}
}

// plan returns SQLite's steps, or none for a query that is put together as the program runs.
func plan(t *testing.T, db *sql.DB, query string) (steps []string) {
	rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+parameter.ReplaceAllString(query, "'1'"))
	if err != nil {
		return nil
	}
	defer rows.Close()
	for rows.Next() {
		var step string
		if err := rows.Scan(new(int), new(int), new(int), &step); err != nil {
			t.Fatal(err)
		}
		steps = append(steps, step)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return steps
}

// Such a query is quick in every test, and then stalls a site that has a million runs.
func TestNoQueryReadsAllOfTheHistory(t *testing.T) {
	db, err := sql.Open("sqlite", storetest.Migrated(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	isPartial := func(index string) (partial bool) {
		_ = db.QueryRowContext(t.Context(), `SELECT sql LIKE '% WHERE %' FROM sqlite_schema WHERE name = $1`, index).Scan(&partial)
		return partial
	}
	checked := 0
	inspect(t, func(path string, n ast.Node) bool {
		query := text(n)
		if !statement.MatchString(query) {
			return true
		}
		for _, step := range plan(t, db, oldest.ReplaceAllString(query, "(1)")) {
			words := strings.Fields(step)
			for _, table := range history.FindAllStringSubmatch(query, -1) {
				if checked++; words[0] == "SCAN" && (words[1] == table[1] || words[1] == table[2]) && !isPartial(words[len(words)-1]) {
					t.Errorf("%s: %s in\n%s", path, step, query)
				}
			}
		}
		return false
	})
	if checked < 50 {
		t.Errorf("only %d steps were checked", checked)
	}
}
