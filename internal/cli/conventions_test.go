package cli

import (
	"context"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/server"
)

// eachFlag visits the flags that each command declares.
func eachFlag(visit func(path string, cmd *cobra.Command, f *pflag.Flag)) {
	_, root := newTree()
	for _, cmd := range visible(root) {
		path, _ := pathOf(cmd)
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { visit(path, cmd, f) })
	}
}

// isolate keeps commands from any site but one that the test starts.
func isolate(t *testing.T) {
	t.Setenv("OSTLER_HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, name := range []string{"OSTLER_URL", "OSTLER_TOKEN", "OSTLER_CA", "OSTLER_SITE"} {
		t.Setenv(name, "")
	}
}

type outcome struct {
	status         int
	stdout, stderr string
}

func invoke(t *testing.T, commandLine string) outcome {
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &stdout, stderr: &stderr, format: formatTable}
	status := a.execute(t.Context(), strings.Fields(commandLine))
	return outcome{status, stdout.String(), stderr.String()}
}

var causeAndRemedy = regexp.MustCompile(`\Aerror: .+\nhint: .+\n\z`)

// wantRefusal requires a command to print no result, and a cause and a remedy that have the given text between them.
func wantRefusal(t *testing.T, commandLine, text string) {
	t.Helper()
	if o := invoke(t, commandLine); o.status != 1 || o.stdout != "" || !causeAndRemedy.MatchString(o.stderr) || !strings.Contains(o.stderr, text) {
		t.Errorf("ostler %s: got %+v, want a refusal with %q", commandLine, o, text)
	}
}

func TestHelpIsInOneVoice(t *testing.T) {
	sentence, phrase := regexp.MustCompile(`^[A-Z].*[^.]$`), regexp.MustCompile(`^([a-z]|[A-Z]{2}).*[^.]$`)
	_, root := newTree()
	for _, cmd := range visible(root) {
		if !sentence.MatchString(cmd.Short) {
			t.Errorf("%s: %q should start with a capital, and have no full stop", cmd.CommandPath(), cmd.Short)
		}
	}
	eachFlag(func(path string, _ *cobra.Command, f *pflag.Flag) {
		if !phrase.MatchString(f.Usage) {
			t.Errorf("%s --%s: %q should start in lower case, and have no full stop", path, f.Name, f.Usage)
		}
	})
}

func TestCommonFlagsAreAlike(t *testing.T) {
	common := map[string]string{ // each with its type and its letter
		"all": "bool", "detach": "bool d", "dry-run": "bool", "env": "stringArray e", "filename": "stringArray f", "follow": "bool f", "force": "bool",
		"limit": "int", "output": "format o", "owner": "string", "reason": "string", "timeout": "duration", "ttl": "string", "wait": "bool", "watch": "bool w",
	}
	// These have been released with meanings of their own.
	apart := regexp.MustCompile(`^(agent --watch|run --timeout|service config --output|restore \w+ --all)$`)
	eachFlag(func(path string, _ *cobra.Command, f *pflag.Flag) {
		got := strings.TrimSpace(f.Value.Type() + " " + f.Shorthand)
		if want, isCommon := common[f.Name]; (isCommon || f.Shorthand != "") && got != want && !apart.MatchString(path+" --"+f.Name) {
			t.Errorf("%s --%s is %q, and elsewhere %q", path, f.Name, got, want)
		}
	})
}

func TestEveryWaitCanBeBounded(t *testing.T) {
	// To stop the first two cancels their jobs, which have timeouts of their own. The third waits for a change, and not for an end.
	unbounded := []string{"apply", "up", "service config"}
	_, root := newTree()
	for _, cmd := range visible(root) {
		if path, _ := pathOf(cmd); (cmd.Name() == "wait" || cmd.Flag("wait") != nil) && cmd.Flag("timeout") == nil && !slices.Contains(unbounded, path) {
			t.Errorf("%s has no --timeout", path)
		}
	}
	eachFlag(func(path string, _ *cobra.Command, f *pflag.Flag) {
		if p, waits := f.Value.(*patience); waits {
			if p.Set("2d") != nil || *p == 0 || p.Set("-1s") != nil || *p != 0 {
				t.Errorf("%s --%s should take days, and a negative time as for ever", path, f.Name)
			}
		} else if f.Value.Type() == "duration" && (f.Value.Set("2d") != nil || f.Value.Set("-1s") == nil) {
			t.Errorf("%s --%s should take days, and nothing negative", path, f.Name)
		}
	})
}

func TestVerbsAnswerToTheirSynonyms(t *testing.T) {
	_, root := newTree()
	for _, cmd := range visible(root) {
		_, noun := pathOf(cmd)
		for _, words := range synonyms {
			if !slices.Contains(words, cmd.Name()) || noun == "restore" { // whose argument is a file
				continue
			}
			for _, word := range words {
				if found, _, _ := root.Find([]string{noun, word}); found != cmd {
					t.Errorf("%s %s is not %s", noun, word, cmd.CommandPath())
				}
			}
		}
	}
}

func TestEveryMistakeInUsageIsRefused(t *testing.T) {
	isolate(t)
	_, root := newTree()
	for _, cmd := range visible(root) {
		path, _ := pathOf(cmd)
		words, _ := placeholders(cmd.Use)
		wantRefusal(t, path+" --no-such-flag", cmd.CommandPath()+" --help")
		if cmd.HasSubCommands() && len(words) == 0 && path != "completion" {
			wantRefusal(t, path+" no-such-verb", "no-such-verb")
		}
		if cmd.Flag("limit") != nil {
			wantRefusal(t, path+strings.Repeat(" x", len(words))+" --limit -1", "--limit")
		}
	}
	wantRefusal(t, "vm delete web --soft --force", "only one")
	wantRefusal(t, "lease take n1 --timeout 1m", "needs --wait")
	wantRefusal(t, "vm list --unmanaged --owner ann", "no owner")
}

func TestCommandsOnAnEmptySite(t *testing.T) {
	isolate(t)
	a := &app{stdout: io.Discard, stderr: io.Discard}
	err := a.serve(t.Context(), server.Options{Listen: "127.0.0.1:0"}, func(context.Context, *server.Server, string) error {
		for _, cmd := range visible(a.root()) {
			path, _ := pathOf(cmd)
			switch words, _ := placeholders(cmd.Use); {
			case strings.HasPrefix(cmd.Short, "List "), path == "events":
				checkList(t, path, cmd)
			case namesOneThing(cmd, words):
				wantRefusal(t, path+" absent", " list")
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// namesOneThing reports whether a command needs only the name of something that exists.
func namesOneThing(cmd *cobra.Command, words []string) bool {
	things := []string{"NAME", "ID", "JOB", "LEASE", "NODE", "VM", "IMAGE", "VOLUME", "WORKLOAD", "ADDRESS", "SITE"}
	return len(words) == 1 && slices.Contains(things, words[0]) && !strings.Contains(cmd.Use, " --") && cmd.Name() != "add" && cmd.Name() != "set"
}

func checkList(t *testing.T, path string, cmd *cobra.Command) {
	if cmd.Flag("limit") != nil {
		path += " --limit 0"
	}
	for output, decode := range map[string]func([]byte, any) error{"json": json.Unmarshal, "yaml": yaml.Unmarshal} {
		var items []map[string]any
		if o := invoke(t, path+" -o "+output); o.status != 0 || o.stderr != "" || decode([]byte(o.stdout), &items) != nil || items == nil {
			t.Errorf("%s -o %s: got %+v, want only an array", path, output, o)
		}
	}
	o := invoke(t, path)
	header, _, _ := strings.Cut(o.stdout, "\n")
	if o.status != 0 || header == "" || header != strings.ToUpper(header) {
		t.Errorf("%s: got %+v, want a table with a header", path, o)
	}
	// A site's user is whom one is logged in as, and a report's owner is only text.
	owned := (strings.Contains(header, "OWNER") || strings.Contains(header, "USER")) && cmd.Name() == "list" && cmd.Parent().Name() != "site"
	if owned && (cmd.Flag("owner") == nil || cmd.Flag("user") == nil) {
		t.Errorf("%s shows owners, and should take --owner and --user", path)
	}
}
