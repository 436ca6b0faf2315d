package speed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
)

// Ten subjects in ten forms make the patterns. Half of the forms start with a literal, which regexp finds quickly by itself.
var (
	subjects = []string{"disk", "socket", "kernel", "cuda", "certificate", "mount", "checkpoint", "license", "registry", "compiler"}
	forms    = []string{
		`%s is unavailable`, `cannot open %s`, `%s error \d+`, `failed to reach the %s at \S+`, `%s: .*timed out`,
		`(?i)%s not found`, `(?i)fatal.*%s`, `\b%s (refused|rejected|denied)\b`, `(invalid|corrupt|expired) %s`, `(?m)^E\d{4} .*%s failure`,
	}
)

// BenchmarkClassify takes the worst case, in which no pattern matches. The text has some of their words.
func BenchmarkClassify(b *testing.B) {
	category := classify.Category{Name: "known"}
	var plain []*regexp.Regexp
	for _, subject := range subjects {
		for _, form := range forms {
			pattern := fmt.Sprintf(form, subject)
			plain, category.Rules = append(plain, regexp.MustCompile(pattern)), append(category.Rules, classify.Rule{OnOutput: &classify.Pattern{Pattern: pattern}})
		}
	}
	c, problems := classify.New(classify.Config{Categories: []classify.Category{category}})
	if problems != nil {
		b.Fatal(problems)
	}
	var log strings.Builder
	for i := 0; log.Len() < 4096; i++ {
		fmt.Fprintf(&log, "I%04d step %d: loss=0.%d, no error so far; the %s is ready, saving to /data/run-%d\n", 1200+i, i*7, i*7919%10000, subjects[i%len(subjects)], i)
	}
	e := fleet.Evidence{Output: []byte(log.String()[:4096])}
	each := func(times int, matches func() bool) float64 {
		return rate(times, func() {
			for range times {
				if matches() {
					b.Fatal("a pattern matches")
				}
			}
		})
	}
	record(b, row{work: "4 KiB against 100 patterns", unit: "texts/s", against: "a regexp loop", least: 30,
		ours: each(sized(50_000), func() bool { return !classify.Unlabelled(c.Classify(e)) }),
		baseline: each(sized(1000), func() bool {
			return slices.ContainsFunc(plain, func(re *regexp.Regexp) bool { return re.Match(e.Output) })
		})})
}
