package config

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// A scalarType is a type that is written as one value.
type scalarType struct {
	name, remedy string
	parse        func(text string) (any, error)
}

func scalarOf[T any](name, remedy string, parse func(string) (T, error)) scalarType {
	return scalarType{name, remedy, func(text string) (any, error) { return parse(text) }}
}

func scalarTypeOf(t reflect.Type) scalarType {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return scalarOf("a duration", "write a number with a unit, as 500ms, 30s, 5m, 1h or 7d", fleet.ParseDuration)
	case t == reflect.TypeFor[fleet.Bytes]():
		return scalarOf("a size", "write a number of bytes, or one with a unit, as 8Ki or 16Mi", fleet.ParseBytes)
	case t == reflect.TypeFor[retry.OpinionMode]():
		return scalarOf("auto, true or false", "write auto, or leave it out, to run a task again only when a machine is to blame", parseOpinionMode)
	case t.Kind() == reflect.Int:
		return scalarOf("a whole number", "write it in at most 18 digits, with no leading zero", parseInt)
	case t.Kind() == reflect.Float64:
		return scalarOf("a number", "write it in digits, as 2 or 1.5", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
	case t.Kind() == reflect.Bool:
		return scalarOf("true or false", "write true or false", parseBool)
	case t.Kind() == reflect.String:
		return scalarOf("text", `put quotes around it; '' is empty text`, func(s string) (string, error) { return s, nil })
	}
	panic("config: no syntax for fields of type " + t.String())
}

// scalar reads a value from its text as written. The field's type gives it its
// meaning, not YAML's guess, so 010 and no stay what they are in an environment.
func (w *walker) scalar(node *yaml.Node, f field, v reflect.Value) {
	t := scalarTypeOf(v.Type())
	parsed, err := t.parse(node.Value)
	if err != nil || node.Kind != yaml.ScalarNode || isNull(node) {
		w.wrongType(node, f, t.name, t.remedy)
		return
	}
	v.Set(reflect.ValueOf(parsed).Convert(v.Type()))
}

var leadingZero = lazy.Regexp(`^[-+]?0[\d_]`)

func parseInt(text string) (int, error) {
	if leadingZero().MatchString(text) {
		return 0, errors.New("010 is eight in YAML 1.1 and ten in YAML 1.2")
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 0, 0)
	return int(n), err
}

func parseBool(text string) (bool, error) {
	switch text = strings.ToLower(text); text {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}

func parseOpinionMode(text string) (retry.OpinionMode, error) {
	if strings.EqualFold(text, string(retry.WhenSuspected)) {
		return retry.WhenSuspected, nil
	}
	always, err := parseBool(text)
	if always {
		return retry.Always, err
	}
	return retry.Never, err
}
