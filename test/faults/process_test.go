//go:build unix && !race

package faults

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// An output gathers what all the lives of one program write, and shows its end if the test fails.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func newOutput(t *testing.T, name string) *output {
	o := &output{}
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.SplitAfter(o.from(0), "\n")
			t.Logf("the end of %s's log:\n%s", name, strings.Join(lines[max(len(lines)-25, 0):], ""))
		}
	})
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) from(offset int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text.Bytes()[offset:])
}

// A process is one life of a program.
type process struct {
	cmd    *exec.Cmd
	output *output
	offset int // where its part of the output begins
	ended  chan struct{}
}

func startProcess(t *testing.T, out *output, env []string, command ...string) *process {
	t.Helper()
	p := &process{cmd: exec.Command(command[0], command[1:]...), output: out, offset: len(out.from(0)), ended: make(chan struct{})}
	// A developer's own settings must not point the bus at anything but what the test has set up.
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "EVENTBUS_") || strings.HasPrefix(v, "OTEL_")
	}), env...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = out, out, diesWithParent()
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exitCode tells
		close(p.ended)
	}()
	return p
}

func (p *process) log() string { return p.output.from(p.offset) }

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// awaitLog waits for the process to write what matches pattern, and returns the submatches.
func (p *process) awaitLog(t *testing.T, pattern string) []string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	return eventually(t, func() ([]string, error) {
		alive := p.running()
		match := wanted.FindStringSubmatch(p.log())
		if match == nil && !alive {
			t.Fatalf("the process ended without logging %q", pattern)
		}
		return match, expect(match != nil, "the log lacks %q", pattern)
	})
}

func (p *process) signal(t *testing.T, s syscall.Signal) {
	t.Helper()
	check(t, p.cmd.Process.Signal(s))
}

func (p *process) exitCode(t *testing.T) int {
	t.Helper()
	await(t, func() error { return expect(!p.running(), "the process still runs") })
	return p.cmd.ProcessState.ExitCode()
}

// terminate asks for a clean stop, and demands one.
func (p *process) terminate(t *testing.T) {
	t.Helper()
	p.signal(t, syscall.SIGTERM)
	if code := p.exitCode(t); code != 0 {
		t.Fatalf("a clean stop ended with exit code %d", code)
	}
}

// destroy sends SIGKILL, if the process was ever started.
func (p *process) destroy() {
	if p != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.ended
	}
}
