// Package eventbus embeds the files that live at the root of the repository.
// The server is cmd/eventbus, and the libraries are under pkg.
package eventbus

import _ "embed"

// OpenAPI is the description of the HTTP API, which the bus serves as /openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string
