package source

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSize is the most bytes that a source may take. It has room for a NATS user's JWT.
const maxSize = 16 << 10

// homes tells where the fields live that are often written at another level.
var homes = map[string]string{
	"hmac": "verify", "header": "verify", "algorithm": "verify.hmac", "encoding": "verify.hmac", "prefix": "verify.hmac",
	"type": "attributes", "id": "attributes", "source": "attributes", "time": "attributes",
}

// Parse reads the valid JSON of the named source, and fills in its bus. It refuses unknown fields and values of the
// wrong type; Compile checks the rest. The error is an *event.InputError, or several of them joined.
func Parse(name, object string) (s resource.SourceSettings, err error) {
	if size := len(strictjson.Compact(object)); size > maxSize {
		return s, &event.InputError{TooLarge: true, Detail: fmt.Sprintf("the source has %d bytes, and the limit is %d KiB", size, maxSize>>10)}
	}
	err = strictjson.Read(object, homes, func(v strictjson.Value) {
		v.Object(
			strictjson.Field("kind", strictjson.Text(&s.Kind)),
			strictjson.Field("bus", strictjson.Text(&s.Bus)),
			strictjson.NotNull("tenant", strictjson.Checked(&s.Tenant, tenant.CheckName)),
			strictjson.Field("secrets", strictjson.List(&s.Secrets, strictjson.Text[string])),
			strictjson.Field("verify", readVerification(&s.Verify)),
			strictjson.Field("attributes", strictjson.Texts(&s.Attributes)),
			strictjson.Field("split", strictjson.Text(&s.Split)),
			strictjson.Field("url", strictjson.Text(&s.URL)),
			strictjson.Field("stream", strictjson.Text(&s.Stream)),
			strictjson.Field("subject", strictjson.Text(&s.Subject)),
			strictjson.Field("start", strictjson.Text(&s.Start)),
			strictjson.Field("credential", strictjson.Credential(&s.Credential)),
			// A source that was read can be written back.
			strictjson.Field("name", strictjson.SameAs(name, "the name differs from the one in the path; leave it out")),
			strictjson.Field("resource", strictjson.SameAs("source", `resource must be "source" here`)),
			strictjson.Field("fingerprints", strictjson.Ignore),
			strictjson.Field("path", strictjson.Ignore),
			strictjson.Field("version", strictjson.Ignore),
			strictjson.Field("warnings", strictjson.Ignore),
		)
	})
	s.Kind, s.Bus = resource.SourceKind(strings.ToLower(string(s.Kind))), cmp.Or(s.Bus, resource.DefaultBus)
	return s, err
}

func readVerification(dst *resource.Verification) strictjson.Reader {
	readHMAC := func(v strictjson.Value) {
		dst.HMAC = &resource.HMACVerification{}
		v.Object(
			strictjson.Field("header", strictjson.Text(&dst.HMAC.Header)),
			strictjson.Field("algorithm", strictjson.Text(&dst.HMAC.Algorithm)),
			strictjson.Field("encoding", strictjson.Text(&dst.HMAC.Encoding)),
			strictjson.Field("prefix", strictjson.Text(&dst.HMAC.Prefix)),
		)
	}
	return func(v strictjson.Value) {
		switch v.Kind() {
		case strictjson.AText:
			strictjson.Text(&dst.Scheme)(v)
		case strictjson.AnObject:
			v.Object(strictjson.Field("hmac", readHMAC), strictjson.Field("header", strictjson.Text(&dst.Header)))
		default:
			v.Refuse("%s", verifyForms)
		}
	}
}
