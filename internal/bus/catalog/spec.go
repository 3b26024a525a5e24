package catalog

import "github.com/klauspost/compress/s2"

// A compressedSpec is the JSON of a subscription, which is seldom read and consists mostly of names and defaults.
type compressedSpec string

// usualWords is what specs have in common. It is never stored, so it may change at any time.
var usualWords = s2.MakeDict([]byte(`{"id":"","name":"","bus":"default","tenant":"","description":"","labels":{"`+
	`"},"source":"","types":["com."],"filters":[{"exact":{"data."}},{"prefix":{"data."}},{"not":{"all":[{"any":[{"sql":"data. AND data."}}],`+
	`"sink":"https://","protocol":"PULL","protocol":"HTTP","protocolsettings":{"method":"POST","mode":"structured"},`+
	`"delivery":{"timeout":"15s","concurrency":32,"ratelimit":0,"retry":{"attempts":0,"backoff":"1s","maxbackoff":"1h","maxage":"24h",`+
	`"final":[400,413,415,422]}},"start":"latest"},"sinkcredential":{"credentialtype":"","signingsecrets":["whsec_`), nil)

func compressSpec(spec []byte) compressedSpec { return compressedSpec(usualWords.Encode(nil, spec)) }

func (c compressedSpec) json() []byte {
	spec, _ := usualWords.Decode(nil, []byte(c)) // It is what Encode returned.
	return spec
}
