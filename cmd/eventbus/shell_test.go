//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// guidePorts are the ports that the guides name. Each shell has free ones in their place.
var guidePorts = []string{"8080", "8443", "9090", "9091"}

// A shell is a reader's terminal: one bash, in an empty directory, with the binary in its PATH.
type shell struct {
	dir, scratch           string
	toFreePorts, fromThose *strings.Replacer
	commands               io.Writer
	results                *bufio.Reader
}

// startShell skips the test unless the guides' tools are installed. Nothing that the shell starts outlives the test.
func startShell(t *testing.T) *shell {
	if testing.Short() {
		t.Skip("a guide starts dozens of processes")
	}
	for _, tool := range []string{"bash", "curl", "jq", "openssl", "python3"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the guides need %s", tool)
		}
	}
	var forth, back []string
	for _, port := range guidePorts {
		free := freePort(t)
		forth, back = append(forth, port, free), append(back, ":"+free, ":"+port)
	}
	sh := &shell{dir: t.TempDir(), scratch: t.TempDir(), toFreePorts: strings.NewReplacer(forth...), fromThose: strings.NewReplacer(back...)}

	cmd := command(t, sh.dir)
	if err := os.Symlink(cmd.Path, filepath.Join(sh.scratch, "eventbus")); err != nil {
		t.Fatal(err)
	}
	address := sh.toFreePorts.Replace("127.0.0.1:8080") // The default has to move too.
	cmd.Env = append(cmd.Env, "PATH="+sh.scratch+":"+os.Getenv("PATH"), "EVENTBUS_LISTEN="+address, "EVENTBUS_URL=http://"+address)
	cmd.Path, _ = exec.LookPath("bash")
	cmd.Args = []string{"bash", "-o", "pipefail"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	commands, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	results, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // It reports the kill that ends every shell.
	sh.commands, sh.results = commands, bufio.NewReader(results)
	return sh
}

// run returns what the code printed, and whether any of its commands failed. Variables and background jobs stay for the next.
func (sh *shell) run(t *testing.T, code string) (output string, failed bool) {
	t.Helper()
	script, printed := filepath.Join(sh.scratch, "script"), filepath.Join(sh.scratch, "printed")
	if err := os.WriteFile(script, []byte(sh.toFreePorts.Replace(code)), 0o600); err != nil {
		t.Fatal(err)
	}
	const line = "failed=false; trap failed=true ERR; source '%s' < /dev/null > '%s' 2>&1; echo $failed\n"
	if _, err := fmt.Fprintf(sh.commands, line, script, printed); err != nil {
		t.Fatal(err)
	}
	result, ended := sh.results.ReadString('\n')
	text, err := os.ReadFile(printed)
	if ended != nil || err != nil {
		t.Fatalf("\n%s--- the shell ended or ran out of time (%v, %v), and printed:\n%s", code, ended, err, text)
	}
	// A background job may still write to this file, so the next code gets a new one.
	if err := os.Remove(printed); err != nil {
		t.Fatal(err)
	}
	return sh.fromThose.Replace(string(text)), result != "false\n"
}

var (
	firstPort  = 10_000 + rand.Int32N(20_000)
	portsTried atomic.Int32
)

// freePort returns a port of loopback that nothing listens on. It is below those that systems hand out by themselves, so no
// other test is given it while a guide leaves it unused.
func freePort(t *testing.T) string {
	for range 100 {
		port := strconv.Itoa(int(firstPort + portsTried.Add(1)))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}
