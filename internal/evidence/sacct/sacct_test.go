package sacct

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

const (
	noon   = "2026-03-02T12:00:00"
	before = "2026-03-02T11:58:30"
)

// read reads text in which $S and $E stand for a start and an end.
func read(text string) (runs []audit.Run, tally audit.Tally, err error) {
	text = strings.NewReplacer("$S", before, "$E", noon).Replace(text)
	clock, _ := NewClock(time.UTC, "")
	tally, err = Read("f", iotest.HalfReader(strings.NewReader(text)), clock, func(r audit.Run) { runs = append(runs, r) })
	return runs, tally, err
}

// describe writes what was read, one clause for each run and each count.
func describe(runs []audit.Run, t audit.Tally) string {
	var clauses []string
	for _, r := range runs {
		outcome := map[bool]string{false: "ok", true: "failed"}[r.Failed]
		clauses = append(clauses, fmt.Sprintf("%s %s %s %q", r.ID, outcome, r.Nodes, r.Work))
	}
	for _, c := range []struct {
		n    int
		what string
	}{{t.Neutral, "neutral"}, {t.Unfinished, "unfinished"}, {t.Steps, "steps"}} {
		if c.n > 0 {
			clauses = append(clauses, fmt.Sprint(c.n, " ", c.what))
		}
	}
	for _, s := range t.Skipped {
		clauses = append(clauses, fmt.Sprintf("%d from line %d: %s", s.Count, s.FirstLine, s.Reason))
	}
	return strings.Join(clauses, "; ")
}

func TestEveryFormReadsAlike(t *testing.T) {
	const clean = "JobID|User|State|Start|End|NodeList|JobName\n" +
		"1|ann|FAILED|$S|$E|n[01-02,04],m1|train\n" +
		"2|ann|CANCELLED by 0|$S|$E|n01|train\n" +
		"3_1|bob|COMPLETED|$S|$E|n03|test\n"
	const want = `1 failed n[01-02,04],m1 "train"; 3_1 ok n03 "test"; 1 neutral`
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	header, rows, _ := strings.Cut(clean, "\n")
	first, others, _ := strings.Cut(rows, "\n")
	for name, text := range map[string]string{
		"clean":                  clean,
		"CRLF":                   swap("\n", "\r\n"),
		"CR":                     swap("\n", "\r"),
		"no last line end":       strings.TrimSpace(clean),
		"a byte-order mark":      "\ufeff" + clean,
		"blank lines":            swap("\n", "\n\n  \n||||||\n"),
		"-p":                     swap("\n", "|\n"),
		"two characters":         swap("|", "|#"),
		"a word between":         swap("|", "<SEP>"),
		"tabs":                   swap("|", "\t"),
		"semicolons":             swap("|", ";"),
		"colons, as times have":  swap("|", "::"),
		"spaces":                 swap("|", " "),
		"spaces around":          swap("|", " | "),
		"commas":                 swap("|", ",", "JobName", "NNodes,JobName", "m1|", "m1,4,", "n01|", "n01,1,", "n03|", "n03,1,"),
		"commas, some quotes":    swap("|", ",", "n[", `"n[`, "m1", `m1"`),
		"all in quotes":          `"` + strings.TrimSuffix(swap("|", `","`, "\n", "\"\r\n\""), `"`),
		"other letter case":      swap("JobID", "jobid", "NodeList", "NODELIST", "FAILED", "Failed"),
		"names as words":         swap("JobID", "Job ID", "NodeList", "node_list"),
		"state codes":            swap("FAILED", "F", "COMPLETED", "CD"),
		"a prompt":               "[ann@login ~]$ sacct -P -o JobID,User,State,End,NodeList\n" + clean,
		"a prompt on two lines":  "$ sacct -P \\\n  --format=JobID,User,State,End,NodeList\n" + clean,
		"a title":                "Jobs by user, state and end\n\n" + clean,
		"joined files":           header + "\n" + first + "\n\ufeff" + header + "\n" + others,
		"joined, other columns":  header + "\n" + first + "\nJobName;End;NodeList;State;JobID\nx;$E;n01;TIMEOUT;2\ntest;$E;n03;COMPLETED;3_1\n",
		"an unnamed first field": "|" + strings.TrimSuffix(swap("\n", "\n0|"), "0|"),
		"fixed width": "" +
			"JobID   JobName      State                 End        NodeList \n" +
			"------ -------- ---------- ------------------- --------------- \n" +
			"1         train     FAILED $E  n[01-02,04],m1 \n" +
			"2         train CANCELLED+ $E             n01 \n" +
			"3_1        test  COMPLETED $E             n03 \n",
	} {
		t.Run(name, func(t *testing.T) {
			runs, tally, err := read(text)
			if got := describe(runs, tally); err != nil || got != want {
				t.Errorf("got %s, %v\nwant %s", got, err, want)
			}
		})
	}
}

func TestRows(t *testing.T) {
	const (
		nameLast   = "JobID|State|End|NodeList|JobName\n"
		nameInside = "JobID|JobName|State|End|NodeList\n"
		commas     = "JobID,State,End,NodeList,JobName\n"
		good       = "9|COMPLETED|$E|n9|z\n"
		andGood    = `9 ok n9 "z"`
	)
	tests := []struct{ name, text, want string }{
		{"the delimiter in the last field", nameLast + "1|FAILED|$E|n1|a|b||c", `1 failed n1 "a|b||c"`},
		{"the delimiter inside", nameInside + "1|a|FAILED|b|COMPLETED|$E|n1", `1 ok n1 "a|FAILED|b"`},
		{"the delimiter in a comment", "JobID|JobName|State|Comment|End|NodeList\n1|a|FAILED|x|y|$E|n1", `1 failed n1 "a"`},
		{"line ends inside", nameInside + "1|a\n\nb|c\nd|FAILED|$E|n1", `1 failed n1 "a\n\nb|c\nd"`},
		{"a line end in the last field", nameLast + "1|FAILED|$E|n1|a\nb\n" + good, `1 failed n1 "a"; ` + andGood + "; 1 from line 3: " + strayText},
		{"a line end before -p's delimiter", "JobID|State|End|NodeList|JobName|\n1|FAILED|$E|n1|a\nb|", `1 failed n1 "a\nb"`},
		{"a line end in quotes", commas + "1,FAILED,$E,n1,\"a,\"\"b\"\"\nc\"", `1 failed n1 "a,\"b\"\nc"`},
		{"a name that opens a quote", nameLast + "1|FAILED|$E|n1|\"a\n" + good, `1 failed n1 "\"a"; ` + andGood},
		{"a name that begins with a quotation", nameInside + `1|"a" b|FAILED|$E|n1`, `1 failed n1 "\"a\" b"`},
		{"invalid UTF-8", nameLast + "1|FAILED|$E|n1|caf\xe9", `1 failed n1 "caf\xe9"`},
		{"a delimiter that only rows end with", nameInside + "1|a|FAILED|$E|n1|", `1 failed n1 "a"`},
		{"commas in nodes", commas + "1,FAILED,$E,n[1,3],n7,a", `1 failed n[1,3],n7 "a"`},
		{"commas in a name", commas + "1,FAILED,$E,n1,a1,b", `1 failed n1 "a1,b"`},
		{"commas in both", commas + "1,FAILED,$E,n[1,3],a,b", `1 failed n[1,3] "a,b"`},
		{"commas in unlike nodes", "JobID,State,NodeList,End,JobName\n1,FAILED,cpu1,gpu1,$E,a", `1 failed cpu1,gpu1 "a"`},

		{"states", nameLast + "1|NODE_FAIL|$E|n1|a\n2|BOOT_FAIL|$E|n1|a\n3|TIMEOUT|$E|n1|a\n4|OUT_OF_MEMORY|$E|n1|a\n5|REQUEUED|$E|n1|a\n" +
			"6|RUNNING|Unknown|n1|a\n7_[1-9%2]|PENDING|Unknown|None assigned|a", `1 failed n1 "a"; 2 failed n1 "a"; 3 neutral; 2 unfinished`},
		{"a job that never ran", nameLast + "1|FAILED|$E|None assigned|a", "1 neutral"},
		{"steps", nameLast + "9.batch|FAILED|$E|n9|batch\n9.0|FAILED|$E|n9|z\n" + good, andGood + "; 2 steps"},
		{"steps with no id", "User|State|End|NodeList\nann|FAILED|$E|n1\n|FAILED|$E|n1", "n1@" + noon + ` failed n1 ""; 1 steps`},
		{"JobIDRaw alone", "JobIDRaw|State|End|NodeList\n14|FAILED|$E|n1", `14 failed n1 ""`},
		{"the node that failed", "JobID|State|End|NodeList|FailedNode\n1|NODE_FAIL|$E|n[1-4]|n3\n2|NODE_FAIL|$E|n[1-4]|x", `1 failed n3 ""; 2 failed n[1-4] ""`},
		{"NNodes", "JobID|State|End|NodeList|NNodes\n1|FAILED|$E|n[1-1024]|1K\n2|FAILED|$E|n[1-4]|3", `1 failed n[1-1024] ""; 1 from line 3: ` + wrongCount},

		{"a cut line swallows no other", nameLast + "1|FAILED|20\n" + good, andGood + "; 1 from line 2: " + tooFew},
		{"two bad lines make no row", nameInside + "1|a|FAILED|soon|n1\n2|b|ODD|$E|n1\n9|z|COMPLETED|$E|n9",
			andGood + "; 1 from line 2: " + badTime + "; 1 from line 3: " + badState},
		{"junk before a row of two lines", nameInside + "junk\n1|a\nb|FAILED|$E|n1", `1 failed n1 "a\nb"; 1 from line 2: ` + tooFew},
		{"much junk", nameInside + strings.Repeat("junk\n", 200) + "9|z|COMPLETED|$E|n9", andGood + "; 200 from line 2: " + tooFew},
		{"too many fields", "JobID|State|End|NodeList\n1|FAILED|$E|n1|x\n2|FAILED|$E|n1", `2 failed n1 ""; 1 from line 2: ` + tooMany},
		{"no end", nameLast + good + "1|FAILED|Unknown|n1|a", andGood + "; 1 from line 3: " + noEnd},
		{"bad nodes", nameLast + good + "1|FAILED|$E|n[1-999999999]|a\n2|FAILED|$E|$(reboot)|a", andGood + "; 2 from line 3: " + badNodes},
		{"a huge line", nameLast + strings.Repeat("x", 3*maxLine) + "\n" + good, andGood + "; 1 from line 2: " + tooLong},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			runs, tally, err := read(tt.text)
			if got := describe(runs, tally); err != nil || got != tt.want {
				t.Errorf("got %s, %v\nwant %s", got, err, tt.want)
			}
		})
	}
}

func TestAllThatARowTells(t *testing.T) {
	runs, tally, err := read("JobIDRaw|JobID|Cluster|Partition|User|State|Submit|Start|End|NodeList|JobName\n" +
		"15|13_2|east|gpu|ann|FAILED|2026-03-02T09:00:00|$S|$E|n1|train")
	end := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	want := audit.Run{
		ID: "13_2", Task: "13_2", Owner: "ann", Work: "train", Cluster: "east", Class: "gpu", Nodes: "n1",
		Submitted: end.Add(-3 * time.Hour), Started: end.Add(-90 * time.Second), Ended: end, Failed: true,
	}
	if err != nil || len(runs) != 1 || runs[0] != want || tally.Lacks != nil {
		t.Errorf("got %+v, lacking %v, %v; want %+v", runs, tally.Lacks, err, want)
	}
}

func TestHowLongARunTook(t *testing.T) {
	for _, tt := range []struct {
		column, value string
		want          time.Duration
	}{
		{"Elapsed", "1-02:03:04", 26*time.Hour + 184*time.Second},
		{"Elapsed", "03:04.500", 184 * time.Second},
		{"Elapsed", "INVALID", 0},
		{"ElapsedRaw", "75", 75 * time.Second},
		{"Start", "None", 0},
		{"Start", "2026-03-02T12:30:00", 0},
	} {
		runs, _, err := read("State|End|NodeList|" + tt.column + "\nFAILED|$E|n1|" + tt.value)
		if err != nil || len(runs) != 1 || runs[0].Ended.Sub(runs[0].Started) != tt.want {
			t.Errorf("%s of %s: got %+v, %v; want %s", tt.column, tt.value, runs, err, tt.want)
		}
	}
}

func TestLikeRowsWithNoIDAreDifferentRuns(t *testing.T) {
	const text = "State|End|NodeList\nFAILED|$E|n1\nFAILED|$E|n1\n"
	runs, tally, _ := read(text)
	again, _, _ := read(text)
	if len(runs) != 2 || runs[0].Task == runs[1].Task || runs[1].Task != again[1].Task {
		t.Errorf("got %+v, and then %+v", runs, again)
	}
	if got, want := strings.Join(tally.Lacks, " "), "JobID User JobName Start"; got != want {
		t.Errorf("it lacks %s, want %s", got, want)
	}
}

func TestMistakes(t *testing.T) {
	const header = "JobID|State|End|NodeList\n"
	tests := []struct{ name, text, want, remedy string }{
		{"nothing", "\n", "f: it is empty", ""},
		{"no header", "1|FAILED|$E|n1\n", "f: it has no header", ""},
		{"a program", "\x7fELF\x02\x01\x01\x00", "f: it has no header", ""},
		{"the default columns", "$ sacct -P\nJobID|JobName|State|ExitCode\n1|a|FAILED|1:0\n", "f:2: the header has no column for NodeList or End", ""},
		{"only a header", header, "f: it has a header, but no jobs", ""},
		{"only steps", header + "1.0|FAILED|$E|n1", "f: it has steps, but no jobs", ""},
		{"only junk", header + "a|b\n", "f:2: no line can be read as a job; the first has too few fields", ""},
		{"a cut node list", "" +
			"     State                 End   NodeList\n" +
			"---------- ------------------- ----------\n" +
			"    FAILED $E         n1\n" +
			"    FAILED $E n[001-002+\n", `f:4: sacct has cut "n[001-002+" short`, ""},
		{"padding with no ruler", "JobID  State   End                  NodeList\n1      FAILED  $E  n1\n", "no line can be read", ""},
		{"an ambiguous date", header + "1|FAILED|01/02/2024 10:00:00|n1\n2|RUNNING|Unknown|n1", `f:2: cannot tell what time "01/02/2024 10:00:00" is`, "--time-format"},
		{"relative times", header + "1|FAILED|Ystday 10:00|n1", `f:2: cannot tell what time "Ystday 10:00" is`, "SLURM_TIME_FORMAT=standard"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, _, err := read(tt.text)
			m, _ := errors.AsType[textfile.Mistake](err)
			if !strings.Contains(m.Error(), tt.want) || !strings.Contains(m.Hint(), cmp.Or(tt.remedy, Command)) {
				t.Errorf("got %q with the hint %q, want %q", m.Error(), m.Hint(), tt.want)
			}
		})
	}
}

func TestAFailedReadIsNoShortFile(t *testing.T) {
	clock, _ := NewClock(time.UTC, "")
	text := io.MultiReader(strings.NewReader("State|End|NodeList\nFAILED|"+noon+"|n1\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := Read("f", text, clock, func(audit.Run) {}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"JobID|JobName|State|Start|End|NodeList|FailedNode\n1|a|b\nc|NODE_FAIL|$S|$E|n[1-2]|n2\r\n1.0|x|F|$S|$E|n1|",
		"JobID,State,End,NNodes,NodeList,JobName,Comment\n1,FAILED,$E,3,n[1,2],m1,\"a\n\"\"b\",c,d",
		"State End NodeList Elapsed\n----- --- -------- -------\nF+    0   n1       1-0:0:0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		runs, tally, err := read(text)
		if m, ok := errors.AsType[textfile.Mistake](err); err != nil && (!ok || m.Remedy == "") {
			t.Fatalf("%#v lacks a remedy", err)
		}
		if tally.Runs != len(runs) {
			t.Fatalf("counted %d of %d runs", tally.Runs, len(runs))
		}
		for _, r := range runs {
			if r.Task == "" || r.Nodes.Count() == 0 || !audit.Plausible(r.Started) || r.Started.After(r.Ended) {
				t.Fatalf("%+v is no run", r)
			}
		}
	})
}
