// Command eventbus runs a CloudEvents bus, and is its command-line client.
package main

import (
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/eventbus/eventbus/internal/cli"
)

// version is set by a release build, with -ldflags "-X main.version=v1.2.3".
var version string

func main() {
	build, _ := debug.ReadBuildInfo()
	os.Exit(cli.Run(cli.Process{
		Args:    os.Args[1:],
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
		Getenv:  os.Getenv,
		Signals: twoSignals(),
		Build:   cli.DescribeBuild(version, build),
	}))
}

// twoSignals passes on the first two requests to stop. A third ends the process, whatever it is stuck in.
func twoSignals() <-chan os.Signal {
	caught, passed := make(chan os.Signal, 2), make(chan os.Signal, 2)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	go func() {
		passed <- <-caught
		passed <- <-caught
		signal.Stop(caught)
	}()
	return passed
}
