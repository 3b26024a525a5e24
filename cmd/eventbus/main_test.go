//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const asBinary = "EVENTBUS_TEST_AS_BINARY"

// TestMain lets the test binary stand in for the real one, which spares a build.
func TestMain(m *testing.M) {
	if os.Getenv(asBinary) != "" {
		main()
	}
	m.Run()
}

// command runs in dir, which is also its home and its place for temporary files.
func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env = dir, []string{asBinary + "=1", "HOME=" + dir, "TMPDIR=" + dir}
	return cmd
}

func TestServeStopsCleanlyOnEitherSignalAndRefusesASecondProcess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		server := command(t, dir, "serve", "--listen", "127.0.0.1:0")
		log, err := server.StderrPipe()
		if err != nil || server.Start() != nil {
			t.Fatal("it did not start", err)
		}
		lines, url := bufio.NewReader(log), ""
		for url == "" {
			line, err := lines.ReadString('\n')
			if err != nil {
				t.Fatalf("it never gave its address: %s", line)
			}
			url = regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d*`).FindString(line)
		}
		second := command(t, dir, "serve", "--listen", "127.0.0.1:0")
		if output, _ := second.CombinedOutput(); second.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "eventbus-data") {
			t.Errorf("a second process ended with %s: %s", second.ProcessState, output)
		}
		if output, err := command(t, dir, "health", "--url", url).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		if err := server.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		rest, _ := io.ReadAll(lines)
		if err := server.Wait(); err != nil || !strings.Contains(string(rest), "msg=stopped\n") {
			t.Errorf("after %s: %v: %s", signal, err, rest)
		}
	}
}

func TestDemoRunsAnywhereAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output, err := command(t, dir, "demo").CombinedOutput()
	if err != nil || !regexp.MustCompile(`prefix +1, 3 `).Match(output) {
		t.Errorf("%v: %s", err, output)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}
}
