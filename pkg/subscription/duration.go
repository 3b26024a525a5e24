package subscription

import (
	"time"

	"github.com/eventbus/eventbus/internal/timetext"
)

const day = 24 * time.Hour

// Duration is a time.Duration whose JSON form is text such as "15s", "1h30m" or "7d". Its methods are String,
// MarshalText and UnmarshalText, which refuses a negative length.
type Duration = timetext.Duration
