// Package endtoend measures the whole path from a producer's POST to a sink or a worker, beside a relay that
// stores nothing and a JetStream consumer per subscription. It reads /proc, so it runs on Linux only.
//
// Each subject is a child process. The producers and the sink run in the benchmark's process and are the same
// for all. Subjects take turns, figures are medians of the turns, and a rate counts until the last delivery.
// A benchmark fails unless every event reached its own subscription exactly once.
//
//	go test ./endtoend -run '^$' -bench . -timeout 30m
//	go test ./endtoend -run '^$' -bench 'Relay$' -window 5s -rounds 7 -profiles /tmp/profiles
//	go test ./endtoend -run '^$' -bench Soak -soak 20m -timeout 30m
package endtoend
