//go:build linux

package endtoend

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The values of --sync.
const (
	syncing    = "always"
	notSyncing = "interval"
)

// A subject is a child process that takes events at url and delivers them to theSink.
type subject struct {
	tb       testing.TB
	name     string
	workload workload
	url      string
	pid      int
	profiled bool
	// replicas take events too. Their CPU, and that of the servers of NATS, counts as the subject's.
	replicas, servers []*subject
	// stop ends the process cleanly, ahead of the end of the benchmark.
	stop func()
}

// start returns when the process has logged that it is ready. Its warnings go to the benchmark's log.
func start(tb testing.TB, name string, w workload, cmd *exec.Cmd) *subject {
	tb.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stderr, err := cmd.StderrPipe()
	check(tb, err)
	check(tb, cmd.Start())
	ready, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			var line struct{ Level, Msg, URL string }
			if _ = json.Unmarshal(lines.Bytes(), &line); line.Msg == "ready" {
				ready <- line.URL
			} else if line.Level != "INFO" && theSink.outage.Load() == nil {
				tb.Logf("%s: %s", name, lines.Text())
			}
		}
	}()
	s := &subject{tb: tb, name: name, workload: w, pid: cmd.Process.Pid, stop: sync.OnceFunc(func() {
		client.CloseIdleConnections()
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has ended, Wait says how
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		<-ended
		if err := cmd.Wait(); err != nil {
			tb.Errorf("%s: %v", name, err)
		}
		if err := theSink.err(); err != nil {
			tb.Error(err)
		}
	})}
	tb.Cleanup(s.stop)
	select {
	case s.url = <-ready:
	case <-ended:
		tb.Fatalf("%s ended before it was ready", name)
	case <-time.After(patience):
		tb.Fatalf("%s is not ready after %s", name, patience)
	}
	return s
}

// child runs this binary again, as runChild.
func child(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

func startRelay(tb testing.TB, name string, w workload) *subject {
	return start(tb, name, w, child("relay", theSink.url(0), strconv.Itoa(w.subscriptions)))
}

func startConsumers(tb testing.TB, w workload) *subject {
	return start(tb, "consumers", w, child("consumers", theSink.url(0), strconv.Itoa(w.subscriptions), tb.TempDir()))
}

func serveArgs(dir, sync string) []string {
	return []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir, "--sync", sync, "--log-format", "json"}
}

// startBus runs the serve command inside this binary, where it can be profiled.
func startBus(tb testing.TB, name string, w workload, sync string) *subject {
	return startProfiled(tb, name, w, child(append(serveArgs(seededDir(tb, w), sync), w.flags...)...))
}

func startProfiled(tb testing.TB, name string, w workload, cmd *exec.Cmd) *subject {
	cmd.Env = append(cmd.Env, profileVariable+"="+filepath.Join(*profiles, strings.ReplaceAll(tb.Name(), "/", "-")+"-"+name))
	s := start(tb, name, w, cmd)
	if s.profiled = *profiles != ""; s.profiled {
		check(tb, os.MkdirAll(*profiles, 0o755))
	}
	return s
}

// binary builds cmd/eventbus, for the figures that this larger program would distort: size and start-up.
func binary(tb testing.TB) string {
	path := filepath.Join(scratch, "eventbus")
	if _, err := os.Stat(path); err != nil {
		build := exec.Command("go", "build", "-o", path, "./cmd/eventbus")
		build.Dir = "../.."
		if output, err := build.CombinedOutput(); err != nil {
			tb.Fatalf("%v: %s", err, output)
		}
	}
	return path
}

// seededDir returns a fresh copy of a data directory with the workload's subscriptions, which is made once.
func seededDir(tb testing.TB, w workload) string {
	seed := filepath.Join(scratch, fmt.Sprint(w.name, w.subscriptions))
	if _, err := os.Stat(seed); err != nil {
		dir := tb.TempDir()
		s := start(tb, "seed", w, child(append(serveArgs(dir, notSyncing), w.flags...)...))
		check(tb, share(w.subscriptions+w.paused, func(n int, _ *[]byte) error {
			return post(s.url+"/subscriptions", "application/json", w.subscription(n))
		}))
		s.command("pause", w.subscriptions, w.paused)
		s.stop()
		check(tb, os.Rename(dir, seed))
	}
	dir := tb.TempDir()
	check(tb, os.CopyFS(dir, os.DirFS(seed)))
	unix.Sync() // or the first synced writes would wait for the copy
	return dir
}

// command pauses or resumes count subscriptions, from the first on.
func (s *subject) command(verb string, first, count int) {
	check(s.tb, share(count, func(i int, _ *[]byte) error {
		return post(s.url+"/subscriptions/"+subscriptionName(first+i)+"/"+verb, "application/json", nil)
	}))
}

func (s *subject) configure(settings string) {
	check(s.tb, send(http.MethodPut, s.url+"/buses/default", "application/json", []byte(settings)))
}

// profile runs a turn, under the profiler if that was asked for.
func (s *subject) profile(turn func()) {
	if s.profiled {
		toggle := func() {
			for _, p := range s.processes() {
				check(s.tb, syscall.Kill(p.pid, syscall.SIGUSR1))
			}
		}
		toggle()
		defer time.Sleep(time.Second) // the child writes its profiles
		defer toggle()
	}
	turn()
}

// cpuTime returns the user and system time of a process.
func cpuTime(tb testing.TB, pid int) time.Duration {
	var now unix.Timespec
	check(tb, unix.ClockGettime(int32(^pid<<3|2), &now)) // the clock that clock_getcpuclockid(3) names
	return time.Duration(now.Nano())
}

func (s *subject) processes() []*subject { return slices.Concat([]*subject{s}, s.replicas, s.servers) }

func (s *subject) cpu() (total time.Duration) {
	for _, p := range s.processes() {
		total += cpuTime(s.tb, p.pid)
	}
	return total
}

func (s *subject) urls() []string {
	urls := []string{s.url}
	for _, replica := range s.replicas {
		urls = append(urls, replica.url)
	}
	return urls
}

// The fields of /proc/PID/status that hold resident memory.
const (
	resident     = "VmRSS"
	peakResident = "VmHWM"
)

func (s *subject) megabytes(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	check(s.tb, err)
	return s.number(status, field+":") * 1024 / 1e6
}

// metric scrapes one series, named with its labels.
func (s *subject) metric(series string) float64 {
	response, err := client.Get(s.url + "/metrics")
	check(s.tb, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(s.tb, err)
	return s.number(text, series)
}

// number returns the number on the line that begins with key.
func (s *subject) number(text []byte, key string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(key) + `\s+(\S+)`).FindSubmatch(text)
	if match == nil {
		s.tb.Fatalf("%s has no %s", s.name, strings.TrimSuffix(key, ":"))
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	check(s.tb, err)
	return value
}
