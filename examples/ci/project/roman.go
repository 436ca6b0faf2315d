// Package roman writes and reads Roman numerals.
package roman

import (
	"fmt"
	"strings"
)

var (
	values  = []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	symbols = []string{"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"}
)

// Format writes a number. There is no numeral for one below 1.
func Format(n int) string {
	var b strings.Builder
	for i, value := range values {
		for ; n >= value; n -= value {
			b.WriteString(symbols[i])
		}
	}
	return b.String()
}

// Parse reads a numeral in its shortest form.
func Parse(numeral string) (n int, err error) {
	rest := numeral
	for i, symbol := range symbols {
		for ; strings.HasPrefix(rest, symbol); rest = rest[len(symbol):] {
			n += values[i]
		}
	}
	if n == 0 || Format(n) != numeral {
		return 0, fmt.Errorf("%q is not a Roman numeral", numeral)
	}
	return n, nil
}
