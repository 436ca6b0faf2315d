package job

import (
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// No index serves a search or a sort, so these bound them: to the newest jobs, and to the newest that match.
const searched, sorted = 50_000, 10_000

// A Filter picks a page of jobs.
type Filter struct {
	State                              fleet.State
	User, Queue, Category, Subcategory string
	Search                             string // part of its title, or the start of its id
	Sort                               string // one of orders, after a - for the reverse
	// Cursor is the Seq that the page comes before or, with a Sort, how many jobs it skips. It is 0 for the first.
	Cursor int64
	Limit  int
}

var orders = map[string]string{
	"name": "LOWER(title)", "user": "user_name", "state": "state", "category": "category", "subcategory": "subcategory", "submitted": "seq",
	"duration": "CASE WHEN ended_at > 0 AND started_at > 0 THEN ended_at - started_at ELSE 0 END",
}

// where repeats the conditions of partial indexes, so that those can serve.
func (f Filter) where() (where store.Where) {
	switch where.Equal("state", string(f.State)); f.State {
	case "", fleet.Succeeded:
	case fleet.Queued, fleet.Running:
		where.And("ended_at = 0")
	default:
		where.And("state IN ('failed', 'cancelled', 'preempted')")
	}
	where.Equal("user_name", f.User)
	where.Equal("queue", f.Queue)
	where.Equal("category", f.Category)
	where.Equal("subcategory", f.Subcategory)
	if f.Search != "" {
		literal := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(f.Search)
		where.And(`seq >= (SELECT MIN(seq) FROM (SELECT seq FROM jobs ORDER BY seq DESC LIMIT ?) AS searched) AND (LOWER(title) LIKE LOWER(?) ESCAPE '!' OR id LIKE ? ESCAPE '!')`,
			searched, "%"+literal+"%", literal+"%")
	}
	return where
}

// List returns a page of jobs, by default newest first, and the cursor of the next if there may be one.
func List(r store.Reader, f Filter) (jobs []Job, next int64, err error) {
	where := f.where()
	if f.Sort == "" {
		if f.Cursor > 0 {
			where.And("seq < ?", f.Cursor)
		}
		jobs, err = store.Select(r, fields, fmt.Sprintf("%s WHERE seq IN (SELECT seq FROM jobs%s ORDER BY seq DESC LIMIT %d) ORDER BY seq DESC", selectJobs, &where, f.Limit), where.Args...)
		if len(jobs) == f.Limit {
			next = jobs[len(jobs)-1].Seq
		}
		return jobs, next, err
	}
	key, reversed := strings.CutPrefix(f.Sort, "-")
	column, direction := orders[key], "ASC"
	if column == "" {
		return nil, 0, fleet.Refuse(fleet.Invalid, "jobs cannot be sorted by %.80q", f.Sort).Try("sort by name, user, state, category, subcategory, submitted or duration, after a - for the reverse")
	} else if reversed {
		direction = "DESC"
	}
	// What has no value goes last, in either direction.
	order := fmt.Sprintf("CASE WHEN CAST(%[1]s AS TEXT) IN ('', '0') THEN 1 ELSE 0 END, %[1]s %[2]s, seq DESC", column, direction)
	jobs, err = store.Select(r, fields, fmt.Sprintf(`%s WHERE seq IN (SELECT seq FROM (
			SELECT seq, title, user_name, state, category, subcategory, started_at, ended_at FROM jobs%s ORDER BY seq DESC LIMIT %d
		) AS newest ORDER BY %s LIMIT %d OFFSET %d) ORDER BY %[4]s`, selectJobs, &where, sorted, order, f.Limit, max(f.Cursor, 0)), where.Args...)
	if len(jobs) == f.Limit {
		next = f.Cursor + int64(f.Limit)
	}
	return jobs, next, err
}

// Count returns how many jobs have not ended, and how many of their tasks wait and run.
func Count(s *control.State) (jobs, queued, running int) {
	for _, j := range bookOf(s).jobs {
		jobs, queued, running = jobs+1, queued+j.Tasks.Queued(), running+j.Tasks.Running()
	}
	return jobs, queued, running
}
