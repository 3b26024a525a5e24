package access

import (
	"fmt"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/timetext"
)

// maxNarrowing bounds each list of a token, all of which every replica keeps in memory.
const maxNarrowing = 100

// ParseToken reads the valid JSON of a request for a token. The error is an *event.InputError, or several of them joined.
func ParseToken(object string, now time.Time) (t resource.Token, err error) {
	var p strictjson.Problems
	p.Add("", strictjson.Read(object, nil, func(v strictjson.Value) {
		v.Object(
			strictjson.Field("name", readName(&t.Name)),
			strictjson.Field("scopes", readSet(&t.Scopes, readScope)),
			strictjson.NotNull("buses", readSet(&t.Buses, readBusName)),
			strictjson.NotNull("subscriptions", readSet(&t.Subscriptions, readName)),
			strictjson.NotNull("tenant", strictjson.Checked(&t.Tenant, tenant.CheckName)),
			strictjson.NotNull("expires", readExpiry(&t.Expires, now)),
		)
	}))
	switch {
	case len(p) > 0:
	case t.Scopes == nil:
		p.Addf("/scopes", `scopes is required: a list of publish, read, consume or admin, such as ["read"]`)
	case t.Name == Anonymous.name:
		p.Addf("/name", "this name stands for the callers of a bus without tokens; choose another")
	}
	return t, p.Err()
}

// readSet refuses an empty list, which could mean none as well as all.
func readSet[T ~string](dst *[]T, element func(*T) strictjson.Reader) strictjson.Reader {
	return func(v strictjson.Value) {
		strictjson.List(dst, element)(v)
		slices.Sort(*dst)
		*dst = slices.Compact(*dst)
		if v.Kind() == strictjson.AList && (len(*dst) == 0 || len(*dst) > maxNarrowing) {
			v.Refuse("the list has %d entries, and must have 1 to %d", len(*dst), maxNarrowing)
		}
	}
}

func readScope(dst *resource.Scope) strictjson.Reader {
	return strictjson.Checked(dst, checkScope)
}

func readName(dst *string) strictjson.Reader {
	return strictjson.Checked(dst, checkName)
}

func readBusName(dst *string) strictjson.Reader {
	return strictjson.Checked(dst, func(name string) error {
		if name == resource.SystemBus {
			return nil
		}
		return checkName(name)
	})
}

// checkName lets none through that the server gives to a token, since those have a colon.
func checkName(name string) error {
	if !naming.Valid(name) {
		return fmt.Errorf("%.140q is no name: use 1 to 128 ASCII letters, digits, hyphens, underscores and dots, and no dot first", name)
	}
	return nil
}

func readExpiry(dst *time.Time, now time.Time) strictjson.Reader {
	return func(v strictjson.Value) {
		var text string
		strictjson.Text(&text)(v)
		var lasts timetext.Duration
		at, err := time.Parse(time.RFC3339Nano, text)
		if err != nil && lasts.UnmarshalText([]byte(text)) == nil {
			at, err = now.Add(time.Duration(lasts)), nil
		}
		*dst = at.UTC().Truncate(time.Millisecond)
		switch {
		case v.Kind() != strictjson.AText:
		case err != nil || dst.Year() > 9999:
			v.Refuse(`expires is %.64q, and must be a duration such as "1h" or "90d", or an RFC 3339 time such as 2030-01-31T12:00:00Z`, text)
		case !dst.After(now):
			v.Refuse("expires is %.64q, which is not in the future", text)
		}
	}
}
