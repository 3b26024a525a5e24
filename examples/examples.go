// Package examples builds the example subscriptions and events into the binary, for its demo.
package examples

import "embed"

// Files holds the JSON files directly under subscriptions and events.
//
//go:embed subscriptions/*.json events/*.json
var Files embed.FS
