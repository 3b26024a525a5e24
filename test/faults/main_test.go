//go:build unix && !race

package faults

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	// With the program's code in the test binary, a change to it makes "go test" forget its cached result.
	_ "github.com/eventbus/eventbus/internal/cli"
)

var (
	long = flag.Bool("long", false, "run the long form: more load, more rounds, a full disk, and limits on recovery time")
	seed = flag.Uint64("seed", 1, "decides the events, the sink's failures and the victims")

	binary string // the eventbus under test
)

// patience is how long a test waits for anything, on a machine that may be busy.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	if config := os.Getenv(natsConfigVariable); config != "" {
		serveNATS(config)
		return
	}
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "eventbus-faults")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "eventbus")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../../cmd/eventbus").CombinedOutput(); err != nil {
		return fmt.Errorf("building eventbus: %w\n%s", err, out)
	}
	// The tests mostly wait for leases and elections, so more than one for each core can run. A flag still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return err
	}
	m.Run()
	return nil
}

// byForm picks the value for the short or the long form.
func byForm[T any](inShort, inLong T) T {
	if *long {
		return inLong
	}
	return inShort
}

// begin lets the short form's tests overlap. The long form measures, so it runs one at a time.
func begin(t *testing.T) {
	if !*long {
		t.Parallel()
	}
}

// steps runs scenarios that share their processes. After a failure those are in an unknown state, so it stops.
func steps(t *testing.T) func(name string, scenario func(*testing.T)) {
	return func(name string, scenario func(*testing.T)) {
		if !t.Failed() {
			t.Run(name, scenario)
		}
	}
}

// dice gives the same numbers for the same seed and names.
func dice(names ...any) *rand.Rand {
	hash := fnv.New64a()
	fmt.Fprintln(hash, names...)
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// await polls until check returns nil, and ends the test with its last error if it never does.
func await(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}

// eventually returns the first answer that is not an error.
func eventually[T any](t *testing.T, ask func() (T, error)) (answer T) {
	t.Helper()
	await(t, func() (err error) {
		answer, err = ask()
		return err
	})
	return answer
}

// expect is nil if ok holds, and else says what is wrong.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// timed reports how long something took. Only the long form holds that to a limit.
func timed(t *testing.T, what string, took, limit time.Duration) {
	t.Helper()
	t.Logf("%s: %.2f s", what, took.Seconds())
	if *long && took > limit {
		t.Errorf("%s took more than %s", what, limit)
	}
}
