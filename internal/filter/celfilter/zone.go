package celfilter

import (
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/timezone"
)

// timeParts are the functions that give a part of a timestamp, in UTC or in the zone that is their argument.
var timeParts = []string{
	"getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek",
	"getHours", "getMinutes", "getSeconds", "getMilliseconds",
}

// unknownZoneWork is for the search for a zone that does not exist.
const unknownZoneWork = 200_000

// isZoneName tells a name from an offset such as +01:00.
func isZoneName(zone string) bool { return !strings.Contains(zone, ":") }

func loadZone(name string) (*time.Location, error) {
	zone, found := timezone.Load(name)
	if !found {
		return nil, fmt.Errorf(`%q is no time zone; give one such as "Europe/Berlin" or "+01:00"`, expr.Shorten(name))
	}
	return zone, nil
}

// shiftToZone replaces a timestamp and a named zone with the same time of day in UTC, and leaves the rest to cel-go.
// That would read the zone from a file at each call.
func (r *run) shiftToZone(args []ref.Val) ref.Val {
	t, isTime := args[0].(types.Timestamp)
	name, isText := args[len(args)-1].(types.String)
	if !isTime || !isText {
		return nil
	}
	r.spend(timeWork + 12*len(name))
	if !isZoneName(string(name)) {
		return nil
	}
	zone, err := loadZone(string(name))
	if err != nil {
		r.spend(unknownZoneWork)
		return fail(expr.BadCall, err.Error())
	}
	_, offset := t.In(zone).Zone()
	args[0], args[1] = types.Timestamp{Time: t.Time.Add(time.Duration(offset) * time.Second)}, types.String("UTC")
	return nil
}
