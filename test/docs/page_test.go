package docs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A page is what the tests need of one Markdown file.
type page struct {
	name    string // from the repository's root
	blocks  []block
	spans   []piece
	links   []piece
	anchors map[string]bool
}

// A piece is some text of a page, and where it is, as FILE:LINE.
type piece struct{ text, at string }

// A block is a fenced block, with the marks that stand above it.
type block struct {
	piece
	language string
	commands []command
	notRun   string   // why not
	file     string   // the name by which the page's commands know it
	exits    int      // the status of each of its commands
	on       []string // the machines on which it is typed, if not on the one
}

// illustrations are the languages of blocks that hold neither commands nor settings.
var illustrations = []string{"text", "go", "python", "promql", "ini"}

var markSyntax = regexp.MustCompile(`(?m)^\s*<!-- ([a-z ]+): *(.*?) *-->`)

func readPage(t *testing.T, name string) *page {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	p, err := parsePage(name, source)
	if err != nil {
		t.Fatalf("%v\nSee test/docs/README.md.", err)
	}
	return p
}

func parsePage(name string, source []byte) (*page, error) {
	p := &page{name: name, anchors: make(map[string]bool)}
	var next block // has the marks that have been seen since the last block
	var marked, noneRun string
	var problems []error
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if !entering {
			return ast.WalkContinue, nil
		}
		at := fmt.Sprintf("%s:%d", name, 1+bytes.Count(source[:offset(node)], []byte("\n")))
		fail := func(err error) {
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", at, err))
			}
		}
		switch node := node.(type) {
		case *ast.HTMLBlock:
			for _, mark := range markSyntax.FindAllStringSubmatch(string(node.Lines().Value(source)), -1) {
				if mark[1] == "not run below" && mark[2] != "" {
					noneRun = mark[2]
					continue
				}
				marked = at
				fail(next.mark(mark[1], mark[2]))
			}
			return ast.WalkContinue, nil
		case *ast.FencedCodeBlock:
			next.piece, next.language = piece{string(node.Lines().Value(source)), at}, string(node.Language(source))
			if next.notRun == "" {
				next.notRun = noneRun
			}
			if fail(next.read()); next.on != nil && name != setUpPage {
				fail(fmt.Errorf("only %s has several machines", setUpPage))
			}
			p.blocks = append(p.blocks, next)
			next, marked = block{}, ""
		case *ast.CodeBlock:
			fail(errors.New("an indented block has no language, so put it in a fence"))
		case *ast.CodeSpan:
			p.spans = append(p.spans, piece{plain(node, source), at})
		case *ast.Link:
			p.links = append(p.links, piece{string(node.Destination), at})
		case *ast.Image:
			p.links = append(p.links, piece{string(node.Destination), at})
		case *ast.Heading:
			p.addAnchor(plain(node, source))
		}
		if marked != "" {
			problems = append(problems, fmt.Errorf("%s: the mark is not directly above a fenced block", marked))
			next, marked = block{}, ""
		}
		return ast.WalkContinue, nil
	})
	return p, errors.Join(problems...)
}

func (b *block) mark(name, value string) (err error) {
	switch {
	case value == "":
		err = fmt.Errorf("the mark %q needs a value", name)
	case name == "not run":
		b.notRun = value
	case name == "file":
		b.file = value
	case name == "exits":
		b.exits, err = strconv.Atoi(value)
	case name == "on":
		b.on = strings.Fields(value)
	default:
		err = fmt.Errorf("there is no mark %q", name)
	}
	return err
}

// read finds the block's commands, and refuses a block that no test would look at.
func (b *block) read() (err error) {
	switch {
	case b.language == "sh" || b.language == "bash":
		b.commands, err = readScript(b.piece)
	case b.language == "console":
		b.commands, err = readTranscript(b.piece)
	case b.language == "text" && strings.HasPrefix(b.text, "$ "):
		b.commands, err = readTranscript(b.piece)
		for i := range b.commands {
			b.commands[i].shown = nil // only console promises the output
		}
	case b.language == "yaml" || b.language == "json" || b.file != "" || b.notRun != "":
	case !slices.Contains(illustrations, b.language):
		err = fmt.Errorf("no test reads a block in %q, so use sh, console, yaml, json or one of %q", b.language, illustrations)
	}
	return err
}

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	base := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	anchor := base
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
	p.anchors[anchor] = true
}

// plain returns a node's text without its markup.
func plain(node ast.Node, source []byte) string {
	if t, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(t.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(plain(child, source))
	}
	return all.String()
}

// offset returns where a node's content begins.
func offset(node ast.Node) int {
	for ; node != nil; node = node.FirstChild() {
		if t, ok := node.(*ast.Text); ok {
			return t.Segment.Start
		}
		if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
			return node.Lines().At(0).Start
		}
	}
	return 0
}
