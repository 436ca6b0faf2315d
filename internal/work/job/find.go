package job

import (
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Find returns the job that a user means by ref: an id, a prefix that starts only one id,
// the name of a job of their own, or USER/NAME. A name means the newest job that has it.
func Find(r store.Reader, user, ref string) (Job, error) {
	j, guessed, err := FindOrGuess(r, user, ref)
	if guessed {
		return Job{}, fleet.Refuse(fleet.NotFound, "%s has no job named %.80q, but %s has", user, ref, j.User).
			Try("if you mean that job, name it as %s, or by its id, %s", fleet.ShellWords(j.FullName()), fleet.ShortID(j.ID))
	}
	return j, err
}

// FindOrGuess is Find, but if only other users have jobs of that name, it returns the newest
// as a guess. Anyone can choose any name, so a guess is fit only to be shown, and as a guess.
func FindOrGuess(r store.Reader, user, ref string) (j Job, guessed bool, err error) {
	var where store.Where
	where.Prefix("id", ref)
	byID, err := store.Select(r, fields, selectJobs+where.String()+" LIMIT 2", where.Args...)
	if err != nil {
		return Job{}, false, err
	}
	// No name hides an id as tables show it.
	if len(byID) == 0 || len(ref) < fleet.ShortIDLength {
		j, found, err := findNamed(r, user, ref)
		if found || err != nil {
			return j, false, err
		}
	}
	switch {
	case ref == "":
		return Job{}, false, errNoJob(ref)
	case len(byID) == 1:
		return byID[0], false, nil
	case len(byID) > 1:
		return Job{}, false, fleet.Refuse(fleet.Conflict, "%q starts the ids of several jobs, such as %s and %s", ref, byID[0].ID, byID[1].ID).Try("give more of the id")
	}
	j, guessed, err = store.First(r, fields, selectJobs+` WHERE name = $1 AND name <> '' ORDER BY seq DESC LIMIT 1`, ref)
	if err == nil && !guessed {
		err = errNoJob(ref)
	}
	return j, guessed, err
}

// findNamed looks among the user's own jobs first, since a job's name may itself have a slash.
// A user's name has none, so USER/NAME divides at the first.
func findNamed(r store.Reader, user, ref string) (Job, bool, error) {
	const newest = selectJobs + ` WHERE name = $1 AND name <> '' AND user_name = $2 ORDER BY seq DESC LIMIT 1`
	j, found, err := store.First(r, fields, newest, ref, user)
	owner, name, hasOwner := strings.Cut(ref, "/")
	if found || err != nil || !hasOwner {
		return j, found, err
	}
	return store.First(r, fields, newest, name, owner)
}

// FullName returns USER/NAME, by which other users name the job.
func (j *Job) FullName() string { return j.User + "/" + j.Spec.Name }

func errNoJob(ref string) error {
	return fleet.Refuse(fleet.NotFound, "no job has the id or name %.80q", ref).Try("see the jobs with: ostler job list")
}
