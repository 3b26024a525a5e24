// Package naming has the rule that the names of buses, subscriptions, sources, tokens and tenants share.
package naming

import "strings"

// MaxLength is low because a name goes into URLs, storage keys and log lines.
const MaxLength = 128

// Valid reports whether a name has 1 to MaxLength ASCII letters, digits, hyphens, underscores and dots, and no dot first.
func Valid(name string) bool {
	return name != "" && len(name) <= MaxLength && name[0] != '.' && !strings.ContainsFunc(name, isForeign)
}

func isForeign(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
}
