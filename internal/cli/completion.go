package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/terminal"
)

// completionTimeout keeps the Tab key from hanging on a bus that does not answer.
const completionTimeout = 3 * time.Second

func (p *program) completionCommand() *cobra.Command {
	shells := oneOf("bash", "zsh", "fish", "powershell")
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the script that completes commands and names in a shell",
		Long: `Print the completion script for bash, zsh, fish or powershell. It completes
commands and flags, and asks the bus for the names of subscriptions, sources,
types, buses, tokens and tenants.`,
		Example: `  source <(eventbus completion bash)      # in ~/.bashrc; needs bash-completion
  source <(eventbus completion zsh)       # in ~/.zshrc, after compinit
  eventbus completion fish | source       # in ~/.config/fish/config.fish
  eventbus completion powershell | Out-String | Invoke-Expression`,
		Args:      takes(1, 1),
		ValidArgs: shells.allowed,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := shells.Set(args[0]); err != nil {
				return usageError{err}
			}
			switch root := cmd.Root(); shells.value {
			case "bash":
				return root.GenBashCompletionV2(p.Stdout, true)
			case "zsh":
				return root.GenZshCompletion(p.Stdout)
			case "fish":
				return root.GenFishCompletion(p.Stdout, true)
			default:
				return root.GenPowerShellCompletionWithDesc(p.Stdout)
			}
		},
	}
}

// completeFlag panics if the flag does not exist, which every test would show.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// live completes with names from the bus, and with nothing if it cannot be asked.
func (p *program) live(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		// Cobra runs no hook of the command that it completes.
		if p.readVariables(cmd) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c, err := p.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if p.useTokensBus(ctx, cmd, c) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, _ := list(ctx, c, args, prefix)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(args, name) || string(terminal.Escape(name)) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// byPlace completes the first argument in one way, and the others in another.
func byPlace(first, others cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return first(cmd, args, prefix)
		}
		return others(cmd, args, prefix)
	}
}

// liveName completes the one argument of a command.
func (p *program) liveName(list lister) cobra.CompletionFunc {
	return byPlace(p.live(list), cobra.NoFileCompletions)
}
