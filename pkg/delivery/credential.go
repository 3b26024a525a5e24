package delivery

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/event"
)

// CredentialType is a kind of Credential.
type CredentialType string

// The first three kinds are those of the CloudEvents Subscriptions API.
const (
	Plain             CredentialType = "PLAIN"             // HTTP Basic
	AccessToken       CredentialType = "ACCESSTOKEN"       // a fixed token
	RefreshToken      CredentialType = "REFRESHTOKEN"      // OAuth 2.0's refresh token grant
	ClientCredentials CredentialType = "CLIENTCREDENTIALS" // OAuth 2.0's client credentials grant
)

// Credential authorizes requests to a sink. Its JSON form is a subscription's sinkcredential.
type Credential struct {
	Type CredentialType `json:"credentialtype"`
	// Identifier and Secret are a user name and password, or for the two grants the client's id and secret.
	Identifier           string    `json:"identifier,omitempty"`
	Secret               string    `json:"secret,omitempty"`
	AccessToken          string    `json:"accesstoken,omitempty"`
	AccessTokenExpires   time.Time `json:"accesstokenexpiresutc,omitzero"` // zero means never
	AccessTokenType      string    `json:"accesstokentype,omitempty"`      // "" means Bearer
	RefreshToken         string    `json:"refreshtoken,omitempty"`
	RefreshTokenEndpoint string    `json:"refreshtokenendpoint,omitempty"`
	TokenEndpoint        string    `json:"tokenendpoint,omitempty"`
	Scopes               []string  `json:"scopes,omitempty"`
	Audience             string    `json:"audience,omitempty"`
}

// credentialFields names the fields that each kind needs, and those that it may also have.
var credentialFields = map[CredentialType]struct{ required, optional []string }{
	Plain:       {required: []string{"identifier"}, optional: []string{"secret"}},
	AccessToken: {required: []string{"accesstoken"}, optional: []string{"accesstokenexpiresutc", "accesstokentype"}},
	RefreshToken: {
		required: []string{"refreshtoken", "refreshtokenendpoint"},
		optional: []string{"accesstoken", "accesstokenexpiresutc", "accesstokentype", "identifier", "secret"},
	},
	ClientCredentials: {required: []string{"identifier", "secret", "tokenendpoint"}, optional: []string{"scopes", "audience"}},
}

// Validate refuses a credential that lacks a field, or has one that its kind would ignore. Its errors are
// *event.InputError, with pointers into the JSON form; several are joined.
func (c *Credential) Validate() error {
	fields, known := credentialFields[c.Type]
	if !known {
		return &event.InputError{Pointer: "/credentialtype",
			Detail: "credentialtype must be PLAIN, ACCESSTOKEN, REFRESHTOKEN or CLIENTCREDENTIALS"}
	}
	var expires string
	if !c.AccessTokenExpires.IsZero() {
		expires = c.AccessTokenExpires.Format(time.RFC3339)
	}
	var errs []error
	for _, field := range [...]struct{ name, value string }{
		{"identifier", c.Identifier}, {"secret", c.Secret}, {"accesstoken", c.AccessToken},
		{"accesstokenexpiresutc", expires}, {"accesstokentype", c.AccessTokenType}, {"refreshtoken", c.RefreshToken},
		{"refreshtokenendpoint", c.RefreshTokenEndpoint}, {"tokenendpoint", c.TokenEndpoint},
		{"scopes", strings.Join(c.Scopes, " ")}, {"audience", c.Audience},
	} {
		var err error
		switch required := slices.Contains(fields.required, field.name); {
		case field.value == "" && required:
			err = fmt.Errorf("credentialtype %s needs %s", c.Type, field.name)
		case field.value == "":
		case !required && !slices.Contains(fields.optional, field.name):
			err = fmt.Errorf("credentialtype %s does not use %s; it takes %s", c.Type, field.name,
				strings.Join(slices.Concat(fields.required, fields.optional), ", "))
		default:
			err = c.checkField(field.name, field.value)
		}
		if err != nil {
			errs = append(errs, &event.InputError{Pointer: "/" + field.name, Detail: err.Error()})
		}
	}
	return errors.Join(errs...)
}

func (c *Credential) checkField(name, value string) error {
	switch {
	case strings.HasSuffix(name, "endpoint"):
		_, err := webhook.ParseURL(value)
		return err
	case len(value) > webhook.MaxHeaderValue:
		return fmt.Errorf("%s has at most %d bytes", name, webhook.MaxHeaderValue)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%s holds a line break or another control character; remove it", name)
	case name == "accesstokentype" && !httpguts.ValidHeaderFieldName(value):
		return errors.New("accesstokentype must be one word, such as bearer")
	case name == "identifier" && c.Type == Plain && strings.Contains(value, ":"):
		return errors.New("HTTP Basic cannot carry an identifier with a colon; put the password in secret")
	}
	return nil
}

func (c *Credential) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(c.Identifier + ":" + c.Secret))
}
