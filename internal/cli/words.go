package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// count writes a number with its noun, as "1 task" or "2 tasks".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// categoryName writes a category with its subcategory, as "node/eviction".
func categoryName(category, subcategory string) string {
	if subcategory == "" {
		return category
	}
	return category + "/" + subcategory
}

// clip shortens text to at most n characters.
func clip(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n-3]) + "..."
	}
	return text
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + reason
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return "; " + text
}

// outcomeOf completes the sentence "the job ...".
func outcomeOf(s api.State) string {
	switch s {
	case api.Succeeded, api.Failed:
		return string(s)
	case api.Queued, api.Running:
		return "is " + string(s)
	}
	return "was " + string(s)
}

// ranges writes ascending numbers as "0-3, 7".
func ranges(numbers []int) string {
	const most = 200
	var parts []string
	for i := 0; i < len(numbers); i++ {
		if len(parts) == most {
			return fmt.Sprintf("%s and %d more, which -o json lists", strings.Join(parts, ", "), len(numbers)-i)
		}
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		if parts = append(parts, strconv.Itoa(numbers[first])); i > first {
			parts[len(parts)-1] += "-" + strconv.Itoa(numbers[i])
		}
	}
	return strings.Join(parts, ", ")
}

// took writes the time between two moments, or nothing if either is unknown.
func took(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return ""
	}
	switch d := max(to.Sub(from), 0); {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return fleet.FormatDuration(d.Round(time.Second))
	}
}

// moment writes a time in the local zone, or nothing for none.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func sizeOf(bytes int64) string { return fleet.Bytes(bytes).String() }

func percent(part float64) string { return fmt.Sprintf("%.0f%%", 100*part) }
