package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// A Build says which binary this is.
type Build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// DescribeBuild prefers the version that a release stamped. Without one it takes
// the module's, which `go install` and `go build` record. The info may be nil.
func DescribeBuild(stamped string, info *debug.BuildInfo) Build {
	b := Build{Version: stamped, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info != nil {
		if info.Main.Version != "(devel)" {
			b.Version = cmp.Or(stamped, info.Main.Version)
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "devel")
	return b
}

func (p *program) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this binary",
		Example:           "  eventbus version\n  eventbus version -o json",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			switch b := p.Build; {
			case p.json():
				p.out.JSON(b)
			case b.Commit == "":
				p.out.Line("eventbus %s (%s, %s)", b.Version, b.Go, b.Platform)
			default:
				p.out.Line("eventbus %s (commit %.12s, %s, %s)", b.Version, b.Commit, b.Go, b.Platform)
			}
		},
	}
	p.addOutputFlag(cmd)
	return cmd
}
