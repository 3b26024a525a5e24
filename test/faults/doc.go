// Package faults tests the eventbus binary and NATS servers as real processes, which it kills, freezes, cuts off
// and fills up. Everything runs on loopback. The short form is part of "go test ./..."; the long form is
//
//	go test ./test/faults -long -v -timeout 30m
package faults
