package textfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// scalars lists the scalars of some documents, each after its line.
func scalars(documents []Value) string {
	var words []string
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if node.Kind == yaml.ScalarNode {
			words = append(words, fmt.Sprintf("%d:%s", node.Line, node.Value))
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	for _, d := range documents {
		visit(d.Tree())
	}
	return strings.Join(words, " ")
}

func TestEveryFormReadsAlike(t *testing.T) {
	const clean = "a: é/😀\nb: 1.50\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":                   clean,
		"CRLF":                    crlf,
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"a byte-order mark":       "\ufeff" + crlf,
		"marks of joined files":   "\ufeffa: é/😀\n\ufeffb: 1.50\n",
		"UTF-16 LE":               utf16(t, unicode.LittleEndian, unicode.UseBOM, crlf),
		"UTF-16 BE":               utf16(t, unicode.BigEndian, unicode.UseBOM, crlf),
		"UTF-16 LE with no mark":  utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, crlf),
		"UTF-16 BE with no mark":  utf16(t, unicode.BigEndian, unicode.IgnoreBOM, crlf),
		"empty documents":         clean + "---\n---\n# nothing\n",
		"JSON with tabs, escapes": "{\t\"a\": \"\\u00e9\\/\\ud83d\\ude00\",\n\t\"b\": 1.50}",
		"JSON values in a row":    "{\"a\": \"é/😀\"}\n[{\"b\": 1.50}]",
		"YAML that begins so":     "{\"a\": é/😀,\n b: 1.50,}",
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := Parse("f", []byte(text))
			if got, want := scalars(documents), "1:a 1:é/😀 2:b 2:1.50"; err != nil || got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func laughs(levels int) string {
	text := "l0: &l0 [ha]\n"
	for i := range levels {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 10))
	}
	return text
}

func TestMistakes(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{"Latin-1", "a: b\nc: caf\xe9\n", "f:2: this is not UTF-8"},
		{"a program", "\x7fELF\x02\x01\x01\x00", "f:1: this is not UTF-8"},
		{"half a character", "\xff\xfea\x00\n\x00b", "f:2: the UTF-16 text ends"},
		{"a control character", "a: b\nc: \x1b[31m\n", "f:2: this is not valid YAML"},
		{"a tab", "a:\n\tb: c\n", "indent with spaces"},
		{"a Markdown fence", "```yaml\na: b\n```\n", "belong to Markdown"},
		{"a comment in JSON", "// pods\n{\n\"a\": 1}", "remove the comment"},
		{"a no-break space", "a:\u00a0b\nc: d\n", "no-break spaces"},
		{"an open quote", "a: b\nc: 'd\ne: f\n", "begins on line 2"},
		{"a backslash", `a: "\d+"`, "single quotes"},
		{"an unknown anchor", "a: b\nc: *d\n", "f:2: this is not valid YAML: unknown anchor"},
		{"JSON cut short", "{\n\"a\": [1,\n", "f:2: the JSON ends"},
		{"JSON lacks a comma", "{\"a\": 1}\n\n\n{\"a\": \"b\"\n\"c\": 2}", "f:5: this is not valid JSON"},
		{"a billion laughs", laughs(9), "f:6: aliases expand"},
		{"laughs spread over documents", strings.Repeat(laughs(4)+"---\n", 10), "aliases expand"},
		{"one long text many times", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a, *a]", "f:2: aliases expand"},
		{"an alias in its own anchor", "a: &a [*a]", "f:1: values are nested"},
		{"deep nesting", strings.Repeat("[", 101) + strings.Repeat("]", 101), "f:1: values are nested"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := Parse("f", []byte(tt.text))
			m, _ := errors.AsType[Mistake](err)
			if got := m.Error() + "; " + m.Hint(); !strings.Contains(got, tt.want) {
				t.Errorf("got %q, want %q in it", got, tt.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: [b, {c: d}]\n---\n- e", `{"a": [1, null]} {}`, "\xff\xfea\x00", laughs(2)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Parse("f", data)
		if m, ok := errors.AsType[Mistake](err); err != nil && (!ok || m.Line < 1 || m.Remedy == "") {
			t.Fatalf("%#v lacks a line or a remedy", err)
		}
		for _, d := range documents {
			if tree := d.Tree(); d.IsList() != (tree.Kind == yaml.SequenceNode) {
				t.Fatalf("IsList() = %v for a node of kind %v", d.IsList(), tree.Kind)
			}
		}
	})
}
