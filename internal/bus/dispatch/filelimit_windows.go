package dispatch

// fileLimit is the number of ephemeral ports, which run out before handles do.
func fileLimit() int { return 16384 }
