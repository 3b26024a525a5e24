// Package filters measures matching, adding and parsing filters, beside Quamina
// and the CloudEvents SDK's SQL engine.
package filters
