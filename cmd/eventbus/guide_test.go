//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestGuides follows every guide in docs/guides, in one shell and an empty directory, with only the ports changed. The first
// line of a fenced block says what to do with it:
//
//	sh        Run it. Every command in it must succeed.
//	sh fails  Run it. A command in it must fail.
//	sh poll   Run it until it succeeds and prints what the guide shows. This is for a result that takes the bus a moment.
//	text      The block before it prints these lines, in this order and perhaps among others. "…" stands for any text.
//	go        Build it as ./worker.
//
// Blocks of other languages are not run. With -v, the test prints each block with its whole output.
func TestGuides(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/guides/*.md")
	pages = slices.DeleteFunc(pages, func(page string) bool { return filepath.Base(page) == "README.md" })
	if err != nil || len(pages) == 0 {
		t.Fatalf("found the guides %v: %v", pages, err)
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			sh := startShell(t)
			for _, s := range readSteps(t, page) {
				s.follow(t, sh)
			}
		})
	}
}

// TestTheREADMEsRequests makes the requests of the README's first screen, to the bus and the sink that it starts.
func TestTheREADMEsRequests(t *testing.T) {
	t.Parallel()
	steps := readSteps(t, "../../README.md")
	requests := slices.IndexFunc(steps, func(s step) bool { return strings.Contains(s.code, "curl ") })
	if requests < 0 {
		t.Fatal("the README makes no request")
	}
	sh := startShell(t)
	for _, s := range []step{
		{kind: "sh", code: "eventbus serve 2> bus.log & eventbus listen 9090 > sink.log 2>&1 & eventbus health --wait 30s"},
		{kind: "sh", code: steps[requests].code, shown: `{"bus":"default","position":"1-0",…"subscriptions":[{"id":"big",…`},
		{kind: "sh poll", code: "cat sink.log", shown: `{"total":250}`},
	} {
		s.follow(t, sh)
	}
}

// A step is a block of a guide, with the output that the guide shows for it.
type step struct{ kind, code, shown string }

var (
	fencedBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```")
	// A secret is a token or a signing secret that the bus has made.
	secret = regexp.MustCompile(`(ebt|whsec)_\w+`)
)

func readSteps(t *testing.T, page string) (steps []step) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range fencedBlock.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r", ""), -1) {
		switch kind, content := block[1], block[2]; kind {
		case "sh", "sh fails", "sh poll", "go":
			steps = append(steps, step{kind: kind, code: content})
		case "text":
			if len(steps) == 0 || steps[len(steps)-1].shown != "" {
				t.Fatalf("no block of commands comes before this output:\n%s", content)
			}
			steps[len(steps)-1].shown = content
		default:
			if strings.HasPrefix(kind, "sh") {
				t.Fatalf("%s has a block of the unknown kind %q", page, kind)
			}
		}
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no commands", page)
	}
	return steps
}

func (s step) follow(t *testing.T, sh *shell) {
	t.Helper()
	if s.kind == "go" {
		buildWorker(t, sh.dir, s.code)
		return
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		output, failed := sh.run(t, s.code)
		missing := firstMissingLine(output, s.shown)
		switch {
		case secret.MatchString(output):
			t.Fatalf("%sprinted a secret:\n%s", s.code, output)
		case failed == (s.kind == "sh fails") && missing == "":
			t.Logf("\n%s--- printed:\n%s", s.code, output)
			return
		case s.kind != "sh poll" || time.Now().After(deadline):
			t.Fatalf("\n%s--- failed: %t; missing line: %q; printed:\n%s", s.code, failed, missing, output)
		}
	}
}

// firstMissingLine returns the first line of shown that the output lacks, or has out of order. The width of white space does
// not count, since a table's columns follow their content.
func firstMissingLine(output, shown string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	printed := strings.Split(output, "\n")
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		at := slices.IndexFunc(printed, func(p string) bool { return pattern.MatchString(squeeze(p)) })
		if at < 0 {
			return line
		}
		printed = printed[at+1:]
	}
	return ""
}

func TestShownOutputIsComparedByWholeLinesInOrder(t *testing.T) {
	const output = "NAME   STATE\nbig    active\nsmall  paused (2)\n"
	for shown, want := range map[string]string{
		"NAME STATE\n\nsmall paused (…)\n": "",
		"big\n":                            "big",
		"small …\nbig …\n":                 "big …",
		"big active\nbig active\n":         "big active",
		"b.g active\n":                     "b.g active",
	} {
		if got := firstMissingLine(output, shown); got != want {
			t.Errorf("of %q it misses %q, not %q", shown, got, want)
		}
	}
}

// buildWorker builds the program outside the module's tree, where internal packages are out of reach.
func buildWorker(t *testing.T, dir, program string) {
	source := filepath.Join(dir, "main.go")
	if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "worker"), source)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
