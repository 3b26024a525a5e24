package strictjson

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Text reads a string.
func Text[T ~string](dst *T) Reader {
	return func(v Value) {
		if v.is(AText) {
			*dst = T(strings.Clone(jsonscan.Unquote(v.raw))) // a copy lets go of the body
		}
	}
}

// Checked reads a string, and refuses it with the error that check gives.
func Checked[T ~string](dst *T, check func(T) error) Reader {
	return func(v Value) {
		Text(dst)(v)
		if err := check(*dst); err != nil && v.Kind() == AText {
			v.Refuse("%v", err)
		}
	}
}

// SameAs reads a text that may only repeat what is known already.
func SameAs(want, refusal string) Reader {
	return func(v Value) {
		written := want
		Text(&written)(v)
		if written != want {
			v.Refuse("%s", refusal)
		}
	}
}

// Texts reads an object whose members are all text. An empty one leaves dst nil.
func Texts(dst *map[string]string) Reader {
	return func(v Value) {
		for name, member := range v.members() {
			var content string
			Text(&content)(member)
			if *dst == nil {
				*dst = map[string]string{}
			}
			(*dst)[strings.Clone(name)] = content
		}
	}
}

// OptionalBoolean leaves dst nil only if the member is absent.
func OptionalBoolean(dst **bool) Reader {
	return func(v Value) {
		if v.is(aBoolean) {
			*dst = new(v.raw == "true")
		}
	}
}

// Number reads any number that a float64 can hold.
func Number(dst *float64) Reader {
	return func(v Value) {
		if !v.is(aNumber) {
			return
		}
		if n, err := strconv.ParseFloat(v.raw, 64); err == nil {
			*dst = n
		} else {
			v.Refuse("this number is far too large")
		}
	}
}

// Integer reads a whole number, also one written as 5.0 or 1e3.
func Integer(dst *int) Reader {
	return func(v Value) {
		var n float64
		Number(&n)(v)
		if n != math.Trunc(n) {
			v.Refuse("expected a whole number")
		}
		*dst = int(min(max(n, math.MinInt32), math.MaxInt32)) // beyond every field's range, which its check then states
	}
}

// Duration reads text such as "1h30m".
func Duration(dst *timetext.Duration) Reader {
	return func(v Value) {
		if v.Kind() != AText && v.raw != "0" {
			v.Refuse("expected a duration with its unit, such as 500ms, 15s, 1h30m or 7d, not %s", v.Kind())
			return
		}
		written := v.raw
		if v.Kind() == AText {
			written = jsonscan.Unquote(v.raw)
		}
		v.problems.Add(v.pointer, dst.UnmarshalText([]byte(written)))
	}
}

func timestamp(dst *time.Time) Reader {
	return func(v Value) {
		if v.is(AText) && dst.UnmarshalText([]byte(jsonscan.Unquote(v.raw))) != nil {
			v.Refuse("expected an RFC 3339 time, such as 2030-01-31T12:00:00Z")
		}
	}
}

// NonZero refuses a written zero, which would otherwise pass for the default.
func NonZero[T ~int | ~int64](dst *T, read func(*T) Reader) Reader {
	return func(v Value) {
		before := len(*v.problems)
		if read(dst)(v); *dst == 0 && len(*v.problems) == before {
			v.Refuse("this cannot be zero; leave it out for the default")
		}
	}
}

// List reads an array, each element with the given reader.
func List[T any](dst *[]T, element func(*T) Reader) Reader {
	return func(v Value) {
		if !v.is(AList) {
			return
		}
		*dst = []T{}
		for raw := range jsonscan.Elements(v.raw) {
			var item T
			element(&item)(v.child(strconv.Itoa(len(*dst)), raw))
			*dst = append(*dst, item)
		}
	}
}

// RawObject keeps an object as compact JSON.
func RawObject(dst *json.RawMessage) Reader {
	return func(v Value) {
		if v.is(AnObject) {
			*dst = Compact(v.raw)
		}
	}
}

// Compact returns valid JSON without its white space.
func Compact(valid string) json.RawMessage {
	var out bytes.Buffer
	_ = json.Compact(&out, []byte(valid)) // valid JSON cannot fail
	return bytes.Clone(out.Bytes())
}

// Credential reads one in the form of the CloudEvents Subscriptions API.
func Credential(dst **delivery.Credential) Reader {
	return func(v Value) {
		c := &delivery.Credential{}
		v.Object(
			Field("credentialtype", Text(&c.Type)),
			Field("identifier", Text(&c.Identifier)),
			Field("secret", Text(&c.Secret)),
			Field("accesstoken", Text(&c.AccessToken)),
			Field("accesstokenexpiresutc", timestamp(&c.AccessTokenExpires)),
			Field("accesstokentype", Text(&c.AccessTokenType)),
			Field("refreshtoken", Text(&c.RefreshToken)),
			Field("refreshtokenendpoint", Text(&c.RefreshTokenEndpoint)),
			Field("tokenendpoint", Text(&c.TokenEndpoint)),
			Field("scopes", List(&c.Scopes, Text[string])),
			Field("audience", Text(&c.Audience)),
		)
		c.Type = delivery.CredentialType(strings.ToUpper(string(c.Type)))
		*dst = c
	}
}
