// Command release builds the release archives and their checksums. From the root of the repository:
//
//	go run ./scripts/release [-version v1.2.3] [-targets linux/amd64,darwin/arm64] [-out dist]
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// companions go in each archive beside the binary, as far as they exist.
var companions = []string{"README.md", "CONTRIBUTING.md", "LICENSE", "openapi.yaml", "docs", "examples", "deploy"}

// versionSyntax keeps a version fit for a file name and for the linker's flags.
var versionSyntax = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

func main() {
	version := flag.String("version", "", "the version to stamp; by default what git describe says")
	targets := flag.String("targets", strings.Join(allTargets, ","), "the platforms to build for")
	out := flag.String("out", "dist", "the directory for the archives")
	flag.Parse()
	err := errors.New("it takes only flags, such as -version v1.2.3")
	if flag.NArg() == 0 {
		err = release(*version, strings.Split(*targets, ","), *out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(version string, targets []string, out string) error {
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("the target %q is not one of %s", target, strings.Join(allTargets, ", "))
		}
	}
	if _, err := os.Stat("cmd/eventbus"); err != nil {
		return errors.New("run it from the root of the repository")
	}
	if version == "" {
		version = git("describe", "--tags", "--always", "--dirty")
	}
	if !versionSyntax.MatchString(version) {
		return fmt.Errorf("%q is not a version; give one such as -version v1.2.3", version)
	}
	// The commit's time, so that the same commit gives the same archives.
	modified := time.Now()
	if seconds, err := strconv.ParseInt(git("log", "-1", "--format=%ct"), 10, 64); err == nil {
		modified = time.Unix(seconds, 0)
	}
	shared, err := readCompanions(os.DirFS("."))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var checksums bytes.Buffer
	for _, target := range targets {
		system, architecture, _ := strings.Cut(target, "/")
		binary, err := build(version, system, architecture)
		if err != nil {
			return fmt.Errorf("building for %s: %w", target, err)
		}
		a := archive{fmt.Sprintf("eventbus_%s_%s_%s", strings.TrimPrefix(version, "v"), system, architecture), modified.UTC(), append([]file{binary}, shared...)}
		name, content, err := a.pack(system)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), content, 0o644)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(content), name)
		fmt.Printf("%s (%.1f MiB)\n", filepath.Join(out, name), float64(len(content))/(1<<20))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums.Bytes(), 0o644)
}

// git returns what git prints, which outside a repository is nothing.
func git(args ...string) string {
	output, _ := exec.Command("git", args...).Output()
	return strings.TrimSpace(string(output))
}

func build(version, system, architecture string) (file, error) {
	binary := file{name: "eventbus", mode: 0o755}
	if system == "windows" {
		binary.name += ".exe"
	}
	dir, err := os.MkdirTemp("", "eventbus-release-")
	if err != nil {
		return binary, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, binary.name)
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", path, "./cmd/eventbus")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture), os.Stderr
	if err := cmd.Run(); err != nil {
		return binary, err
	}
	binary.content, err = os.ReadFile(path)
	return binary, err
}

func readCompanions(root fs.FS) ([]file, error) {
	var files []file
	for _, companion := range companions {
		err := fs.WalkDir(root, companion, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(name, ".go") {
				return err
			}
			content, err := fs.ReadFile(root, name)
			files = append(files, file{name, 0o644, content})
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}
