package bus

import (
	"cmp"
)

const (
	// MaxPage limits every page and every list of positions.
	MaxPage     = 1000
	defaultPage = 100

	// pageBytes cuts a page of large events short.
	pageBytes = 4 << 20
)

func pageSize(limit int) int { return min(cmp.Or(max(limit, 0), defaultPage), MaxPage) }
