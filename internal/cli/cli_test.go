package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

// A shell runs commands as a user would, with its own variables and directory of files.
type shell struct {
	t         *testing.T
	variables map[string]string
	dir       string
}

// offline returns a shell whose bus has no valid address, so that no test can reach the default one.
func offline(t *testing.T) shell {
	t.Parallel()
	return shell{t, map[string]string{"EVENTBUS_URL": "none://"}, t.TempDir()}
}

func online(t *testing.T, options ...func(*app.Config)) (shell, *apptest.Bus) {
	sh := offline(t)
	bus := apptest.Start(t, options...)
	return sh.with("EVENTBUS_URL", bus.URL), bus
}

func (sh shell) with(name, value string) shell {
	sh.variables = maps.Clone(sh.variables)
	sh.variables[name] = value
	return sh
}

// file writes a file and returns its path.
func (sh shell) file(name, content string) string {
	sh.t.Helper()
	path := filepath.Join(sh.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		sh.t.Fatal(err)
	}
	return path
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// A job is a command that may still be running.
type job struct {
	t              *testing.T
	args           []string
	stdout, stderr output
	signals        chan os.Signal
	done           chan struct{}
	code           int
}

func (sh shell) startWith(stdin io.Reader, args ...string) *job {
	j := &job{t: sh.t, args: args, signals: make(chan os.Signal, 4), done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.code = Run(Process{
			Args: args, Stdin: stdin, Stdout: &j.stdout, Stderr: &j.stderr, Signals: j.signals,
			Getenv: func(name string) string { return sh.variables[name] }, Build: DescribeBuild("v1.2.3", nil),
		})
	}()
	sh.t.Cleanup(func() {
		j.interrupt().interrupt()
		<-j.done
	})
	return j
}

func (sh shell) start(args ...string) *job { return sh.pipe("", args...) }

func (sh shell) pipe(stdin string, args ...string) *job {
	return sh.startWith(strings.NewReader(stdin), args...)
}

// ok runs a command that must succeed.
func (sh shell) ok(args ...string) *job {
	sh.t.Helper()
	return sh.start(args...).exits(0)
}

// until runs a command again and again, until its output has the text.
func (sh shell) until(text string, args ...string) (j *job) {
	sh.t.Helper()
	apptest.Eventually(sh.t, fmt.Sprintf("%q to say %q", args, text), func() bool {
		j = sh.ok(args...)
		return strings.Contains(j.text(), text)
	})
	return j
}

func (j *job) interrupt() *job {
	j.signals <- os.Interrupt
	return j
}

var spaces = regexp.MustCompile(` +`)

// text is all that was printed, without the padding of tables.
func (j *job) text() string { return spaces.ReplaceAllString(j.stdout.String()+j.stderr.String(), " ") }

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// exits waits for the end. It also holds every command to printing nothing but text.
func (j *job) exits(code int) *job {
	j.t.Helper()
	apptest.Eventually(j.t, fmt.Sprintf("%q to end", j.args), j.ended)
	if j.code != code {
		j.t.Fatalf("%q exited with %d, want %d:\n%s", j.args, j.code, code, j.text())
	}
	acts := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if text := j.text(); strings.ContainsFunc(text, acts) || j.args[0] != "completion" && strings.Contains(text, "%!") {
		j.t.Fatalf("%q printed more than text: %q", j.args, text)
	}
	return j
}

func (j *job) says(texts ...string) *job {
	j.t.Helper()
	for _, text := range texts {
		if !strings.Contains(j.text(), text) {
			j.t.Fatalf("%q did not say %q:\n%.4000s", j.args, text, j.text())
		}
	}
	return j
}

func (j *job) omits(texts ...string) *job {
	j.t.Helper()
	for _, text := range texts {
		if strings.Contains(j.text(), text) {
			j.t.Fatalf("%q said %q:\n%.4000s", j.args, text, j.text())
		}
	}
	return j
}

// await waits until the output matches, and returns the last group of the match.
func (j *job) await(pattern string) string {
	j.t.Helper()
	var match []string
	apptest.Eventually(j.t, fmt.Sprintf("%q to say %q", j.args, pattern), func() bool {
		ended := j.ended()
		match = regexp.MustCompile(pattern).FindStringSubmatch(j.text())
		return match != nil || ended
	})
	if match == nil {
		j.t.Fatalf("%q ended without saying %q:\n%s", j.args, pattern, j.text())
	}
	return match[len(match)-1]
}

const anyURL = `https?://127\.0\.0\.1:\d+`

// decoded returns the JSON values that a job printed.
func decoded[T any](j *job) (values []T) {
	j.t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(j.stdout.String())); decoder.More(); {
		var value T
		if err := decoder.Decode(&value); err != nil {
			j.t.Fatalf("%q: %v:\n%s", j.args, err, j.text())
		}
		values = append(values, value)
	}
	return values
}

// order returns an event as one line of JSON.
func order(id, total int) string {
	return fmt.Sprintf(`{"id":"o%d","source":"/shop","type":"order.paid","data":{"total":%d}}`+"\n", id, total)
}

func orders(n int) string {
	var lines strings.Builder
	for i := range n {
		lines.WriteString(order(i+1, i+1))
	}
	return lines.String()
}

func TestEveryHelpHasExamplesWithRealFlagsAndNoSecret(t *testing.T) {
	sh := offline(t).with("EVENTBUS_TOKEN", "hunter2").with("EVENTBUS_TOKENS", "admin:hunter2").
		with("EVENTBUS_NATS_URL", "nats://u:hunter2@a").with("EVENTBUS_SIGNING_SECRETS", "hunter2")
	root := (&program{output: oneOf("text", "json")}).root()
	docs, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := string(docs)
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		sh.ok(append(strings.Fields(cmd.CommandPath())[1:], "--help")...).says("Examples:").omits("hunter2")
		examples += "\n" + cmd.Example
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
	for _, line := range regexp.MustCompile("eventbus( [^\n|`>#&)]*)").FindAllStringSubmatch(strings.ReplaceAll(examples, "\\\n", ""), -1) {
		cmd, rest, _ := root.Find(strings.Fields(line[1]))
		for _, word := range rest {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && name != "help" && cmd.Flags().Lookup(name) == nil {
				t.Errorf("%q has a flag that does not exist", line[0])
			}
		}
	}
	serve, _, _ := root.Find([]string{"serve"})
	serve.Flags().VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(f.Usage, "[EVENTBUS_") || !bytes.Contains(docs, []byte("`--"+f.Name)) {
			t.Errorf("serve --%s lacks a variable, or is not in docs/cli.md", f.Name)
		}
	})
}

func TestMisuseGetsTheNearestNameAndExitCode2(t *testing.T) {
	sh := offline(t)
	for line, want := range map[string]string{
		"sned --type x":             `no command "sned"; did you mean "send"?`,
		"publish":                   `did you mean "send"?`,
		"subscriptions pasue a":     `did you mean "pause"?`,
		"tail --tpye x":             `did you mean "--type"?`,
		"serve -listen x":           `did you mean "--listen"?`,
		"subscriptions status":      "an argument is missing",
		"trace a b":                 `"b" is an argument too many`,
		"version -o yaml":           "not one of text, json",
		"completion tcsh":           "not one of bash",
		"buses list":                "the bus's URL must look like",
		"buses list --url u:p@a":    "takes no user, password",
		"send --data 1":             "needs --type",
		"send --type a file.json":   "--data @file.json",
		"tail -n 1 --from 1h":       "both say where to start",
		"tail -n 10001":             "at most 10,000",
		"tail --from yesterday":     "how long ago",
		"listen 0 --fail 3":         "--fail-first",
		"listen 0 --retry-after 1s": "needs --fail",
	} {
		sh.start(strings.Fields(line)...).exits(exitMisuse).says(want, "--help")
	}
}

func TestVersion(t *testing.T) {
	sh := offline(t)
	sh.ok("version").says("eventbus v1.2.3 (go")
	sh.ok("--version").says("eventbus v1.2.3\n")
	sh.ok("version", "-o", "json").says(`"version": "v1.2.3"`)
	for _, c := range [][3]string{{"v2", "v1", "v2"}, {"", "v1.4.0", "v1.4.0"}, {"", "(devel)", "devel"}} {
		if got := DescribeBuild(c[0], &debug.BuildInfo{Main: debug.Module{Version: c[1]}}).Version; got != c[2] {
			t.Errorf("stamped %q in module %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]size{
		"10GiB": 10 << 30, "1.5 gb": 15e8, "512Mi": 512 << 20, "4096": 4096, "7B": 7, "1k": 1000,
		"": -1, "-1": -1, "1.5": -1, "1,5GB": -1, "10 gigs": -1, "9999PiB": -1,
	} {
		got := size(-1)
		if err := got.Set(text); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestCompletionAsksTheBus(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	for _, name := range []string{"billing", "bills", "mobile"} {
		bus.Subscribe("name: " + name + "\nsink: " + sink.URL)
	}
	sh.ok("__complete", "subscriptions", "pause", "bills", "bil").says("billing\n:4").omits("mobile", "bills")
	sh.ok("__complete", "tail", "--bus", "").says("default\n")
	sh.with("EVENTBUS_URL", "none://").ok("__complete", "replay", "").omits("error")
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		sh.ok("completion", name).says("__complete")
	}
}

func TestErrorsOfAccessAndAddressHaveAHint(t *testing.T) {
	const secret = "a-secret-that-is-long-enough"
	sh, bus := online(t, func(c *app.Config) { c.Tokens = []string{"read:" + secret} })
	sh.start("buses", "list").exits(1).says("hint: put one of the bus's tokens in EVENTBUS_TOKEN")
	sh.ok("health").says("is ready")
	sh = sh.with("EVENTBUS_TOKEN", secret+"\r\n")
	sh.ok("buses", "list").says("default")
	sh.start("send", "-t", "a").exits(1).says("0 events accepted", "publish").omits(secret)

	other := apptest.NewSink(t)
	other.Answer(404, "no\x1b[2J page")
	sh.start("buses", "list", "--url", other.URL).exits(1).says(`404 Not Found: no\x1b[2J page`, "not how a bus answers")
	bus.Stop()
	sh.start("send", "-t", "a").exits(1).says("no answer from "+bus.URL, "hint: start a bus").omits("may be stored")
	sh.start("health").exits(1)
}
