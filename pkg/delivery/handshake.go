package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

// A permission is what a sink has granted in the handshake.
type permission struct {
	rate int // requests a minute; 0 is any number
}

// handshake makes the validation request of the CloudEvents webhook spec, and keeps the permission that it obtains.
// After a refusal it returns the wait that the sink has asked for, if any.
func (e *Endpoint) handshake(ctx context.Context, access *grant, deadline time.Time) (time.Duration, error) {
	request := newBuffer()
	defer request.release()
	request.bytes = e.appendHead(request.bytes, http.MethodOptions, e.url.Target, access)
	if e.requestRate > 0 {
		request.bytes = appendNumber(request.bytes, "WebHook-Request-Rate", int64(e.requestRate))
	}
	request.bytes = append(request.bytes, "\r\n"...)

	a := answers.Get().(*answer)
	defer a.release()
	a.wantsHeader = true
	if err := e.exchange(ctx, request, access, nil, deadline, a); err != nil {
		return 0, fmt.Errorf("the handshake got no answer, so no event was sent: %w", err)
	}
	// The status does not count: a server that knows nothing of the handshake may well answer OPTIONS with a 200.
	granted, err := readPermission(a.header, e.requestOrigin)
	if err != nil {
		return waitAskedFor(a.status, a.retryAfter), fmt.Errorf(
			"the handshake was refused, so no event was sent: the sink answered OPTIONS with %s, %w", webhook.Status(a.status), e.hidden(access, nil).mask(err))
	}
	e.permission.Store(&granted)
	return 0, nil
}

// readPermission returns an error that goes on from the answer's status.
func readPermission(header http.Header, origin string) (permission, error) {
	switch allowed := header.Get("WebHook-Allowed-Origin"); {
	case allowed == "":
		return permission{}, fmt.Errorf("and no WebHook-Allowed-Origin; have it allow %s, or do without the handshake", origin)
	case allowed != "*" && !strings.EqualFold(allowed, origin):
		return permission{}, fmt.Errorf("and its WebHook-Allowed-Origin is not %s or * but %s", origin, allowed)
	}
	text := header.Get("WebHook-Allowed-Rate")
	if text == "" || text == "*" {
		return permission{}, nil
	}
	rate, err := strconv.ParseUint(text, 10, 31)
	if rate == 0 || err != nil && !errors.Is(err, strconv.ErrRange) {
		return permission{}, fmt.Errorf("and its WebHook-Allowed-Rate is not * or a whole number of requests a minute above 0 but %s", text)
	}
	return permission{rate: int(rate)}, nil
}
