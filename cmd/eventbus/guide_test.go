//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// A block is a fenced block of a guide.
type block struct{ language, text string }

// readGuide returns the blocks of a page in docs. It skips the test unless bash and the tools are installed.
func readGuide(t *testing.T, page string, tools ...string) (blocks []block) {
	for _, tool := range append(tools, "bash") {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the guide needs %s", tool)
		}
	}
	guide, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	return blocks
}

// runScript runs bash in dir with the binary in its PATH, and returns all that it printed. The first command that fails ends
// the test, and nothing that the script has started outlives it.
func runScript(t *testing.T, dir, script string, variables ...string) string {
	t.Helper()
	cmd, bin := command(t, dir), t.TempDir()
	if err := os.Symlink(cmd.Path, filepath.Join(bin, "eventbus")); err != nil {
		t.Fatal(err)
	}
	cmd.Env = append(append(cmd.Env, variables...), "PATH="+bin+":"+os.Getenv("PATH"))
	cmd.Path, _ = exec.LookPath("bash")
	cmd.Args = []string{"bash", "-e", "-o", "pipefail", "-c", "trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT\n" + script}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s%v: %s", script, err, output)
	}
	return string(output)
}

func wantPrinted(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("the guide's commands did not print %s:\n%s", text, output)
		}
	}
}

// TestTheGuideToConsuming runs the guide's sh blocks and its program in their order, with only the addresses changed.
func TestTheGuideToConsuming(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("the guide compiles a program")
	}
	blocks := readGuide(t, "consuming.md", "curl", "jq")
	dir, bus, webhook := t.TempDir(), apptest.Start(t), apptest.NewSink(t)
	addresses := strings.NewReplacer("http://127.0.0.1:8080", bus.URL, "http://localhost:3000", webhook.URL)

	var output, program string
	for _, b := range blocks {
		switch language, text := b.language, b.text; {
		case language == "sh":
			output += runScript(t, dir, addresses.Replace(text), "EVENTBUS_URL="+bus.URL)
		case language == "go":
			program = text
		case strings.HasPrefix(text, "$ go run"):
			_, want, _ := strings.Cut(text, "\n")
			if got := runWorker(t, dir, program, bus); got != want {
				t.Errorf("the worker printed %q, and the guide says %q", got, want)
			}
		}
	}
	wantPrinted(t, output, "id order-1", `"id": "order-2"`, `"lease": "1m"`, `"failed":[]`, "cannot unmarshal", "acknowledged: the program answered 204")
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
