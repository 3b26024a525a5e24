package app

import "time"

const SpareConnections = spareConnections

func (c *Config) ShortenTimeouts(d time.Duration) { c.timeouts = timeouts{d, d, d + time.Second, d} }
