package inventory

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

var (
	amountSyntax = lazy.Regexp(`^\+?(\d[\d.,'’ ]*(?:e\+?\d{1,2})?) ?([a-z]*)$`)
	plainAmount  = whole(`\d+([.,]\d+)?(e\+?\d+)?`)
	twoReadings  = whole(`[1-9]\d{0,2}[.,]\d{3}`)
	// groupings are thousands, and the decimal mark that may follow them.
	groupings = []func() *regexp.Regexp{
		whole(`([1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d+))?`),
		whole(`([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?`),
		whole(`([1-9]\d{0,2}(?:['’ ]\d{3})+)(?:[.,](\d+))?`),
	}
	notDigits = lazy.Regexp(`\D`)
	cpuUnit   = whole(`(cores?|v?cpus?)?`)
	sizeUnit  = whole(`[mgt](i?b|i)?`)
)

var (
	errNotNumber = errors.New("is not a number")
	errNoUnit    = errors.New("has no unit")
	errAmbiguous = errors.New("could have a thousands mark or a decimal mark")
	errFraction  = errors.New("is not a whole number")
)

// readAmount returns a cell as the property that its column sets has it: cpus, memory_mb or local_gb.
func readAmount(c column, cell string) (string, error) {
	m := amountSyntax().FindStringSubmatch(strings.ToLower(cell))
	if m == nil {
		return "", errNotNumber
	}
	scale, err := scaleOf(c, m[2])
	if err != nil {
		return "", err
	}
	inMB := c.meaning == asMemory && scale == 1
	x, err := readNumber(strings.TrimSpace(m[1]), inMB)
	if err != nil {
		return "", err
	} else if (inMB || c.meaning == asCPUs) && x != math.Trunc(x) {
		return "", errFraction
	}
	return strconv.FormatFloat(math.Round(x*scale), 'f', 0, 64), nil
}

// scaleOf returns the size of a cell's unit, or else of its column's.
// Memory is sold in powers of 1,024 whatever the unit is called, and disks in powers of 1,000.
func scaleOf(c column, unit string) (float64, error) {
	if c.meaning == asCPUs && cpuUnit().MatchString(unit) {
		return 1, nil
	}
	if unit == "" {
		unit = c.unit
	}
	if unit == "" {
		return 0, errNoUnit
	} else if c.meaning == asCPUs || !sizeUnit().MatchString(unit) {
		return 0, errNotNumber
	}
	power := float64(strings.IndexByte("mgt", unit[0]))
	switch {
	case c.meaning == asMemory:
		return math.Pow(1024, power), nil
	case strings.Contains(unit, "i"):
		return math.Pow(1024, power-1), nil
	}
	return math.Pow(1000, power-1), nil
}

// readNumber reads digits with either decimal mark. 16,384 has two readings,
// and only among megabytes, which have no fractions, is one of them ruled out.
func readNumber(text string, inMB bool) (float64, error) {
	if twoReadings().MatchString(text) {
		if !inMB || strings.HasSuffix(text, "000") {
			return 0, errAmbiguous
		}
	} else if plainAmount().MatchString(text) {
		return parseFloat(strings.Replace(text, ",", ".", 1))
	}
	for _, grouping := range groupings {
		if m := grouping().FindStringSubmatch(text); m != nil {
			return parseFloat(notDigits().ReplaceAllString(m[1], "") + "." + m[2])
		}
	}
	return 0, errNotNumber
}

func parseFloat(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || x >= 1e9 {
		return 0, errors.New("is too large")
	}
	return x, nil
}
