//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// TestTheGuideToConsuming runs the guide's sh blocks and its program in their order, with only the addresses changed.
func TestTheGuideToConsuming(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("the guide compiles a program")
	}
	for _, tool := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the guide needs %s", tool)
		}
	}
	guide, err := os.ReadFile("../../docs/consuming.md")
	if err != nil {
		t.Fatal(err)
	}
	dir, bus, webhook := t.TempDir(), apptest.Start(t), apptest.NewSink(t)
	addresses := strings.NewReplacer("http://127.0.0.1:8080", bus.URL, "http://localhost:3000", webhook.URL)
	run := func(script string) string {
		t.Helper()
		cmd := command(t, dir)
		cmd.Env = append(cmd.Env, "SELF="+cmd.Path, "PATH="+os.Getenv("PATH"), "EVENTBUS_URL="+bus.URL)
		cmd.Path, _ = exec.LookPath("bash")
		cmd.Args = []string{"bash", "-e", "-o", "pipefail", "-c", `eventbus() { "$SELF" "$@"; }; ` + addresses.Replace(script)}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s%v: %s", script, err, output)
		}
		return string(output)
	}

	var output, program string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			output += run(text)
		case language == "go":
			program = text
		case strings.HasPrefix(text, "$ go run"):
			_, want, _ := strings.Cut(text, "\n")
			if got := runWorker(t, dir, program, bus); got != want {
				t.Errorf("the worker printed %q, and the guide says %q", got, want)
			}
		}
	}
	for _, want := range []string{"id order-1", `"id": "order-2"`, `"lease": "1m"`, `"failed":[]`, "cannot unmarshal", "acknowledged: the program answered 204"} {
		if !strings.Contains(output, want) {
			t.Errorf("the guide's commands did not print %s:\n%s", want, output)
		}
	}
	if status := bus.Status("billing"); status.Delivered != 4 || status.DeadLetters != 1 || status.Backlog != 0 {
		t.Errorf("after the guide, the status is %+v", status)
	}
}

// runWorker builds the program outside the module's tree, where internal packages are out of reach. It lets it work
// off the backlog, stops it, and returns what it printed.
func runWorker(t *testing.T, dir, program string, bus *apptest.Bus) string {
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "worker")
	if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var stdout, stderr strings.Builder
	worker := exec.CommandContext(t.Context(), binary)
	worker.Env, worker.Stdout, worker.Stderr = []string{"EVENTBUS_URL=" + bus.URL}, &stdout, &stderr
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	apptest.Eventually(t, "the worker to settle both orders", func() bool {
		status := bus.Status("billing")
		return status.DeadLetters == 1 && status.Backlog == 0
	})
	if err := worker.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := worker.Wait(); err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return stdout.String()
}
