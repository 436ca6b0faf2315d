package audit

import "slices"

// A Tally accounts for everything in one file of a history.
type Tally struct {
	Runs       int // added to the history
	Neutral    int // ended in a way that says nothing of a node
	Unfinished int
	Steps      int // parts of a job that has a row of its own
	Skipped    []Skip
	// Lacks names the columns that would make verdicts surer.
	Lacks []string
	// Forgeable says how a user of the cluster could have written some of the file's runs. It is empty if none could.
	Forgeable string
}

// A Skip counts what could not be read for one reason.
type Skip struct {
	Reason    string
	Count     int
	FirstLine int    // zero if the format has no lines to speak of
	Example   string // the first text at fault
}

// Skip counts one more line or run that could not be read.
func (t *Tally) Skip(reason string, line int, example string) {
	i := slices.IndexFunc(t.Skipped, func(s Skip) bool { return s.Reason == reason })
	if i < 0 {
		i = len(t.Skipped)
		t.Skipped = append(t.Skipped, Skip{Reason: reason, FirstLine: line, Example: string(abridge(example))})
	}
	t.Skipped[i].Count++
}

func abridge(text string) []rune {
	const most = 60
	runes := []rune(text)
	if len(runes) > most {
		return append(runes[:most], '…')
	}
	return runes
}
