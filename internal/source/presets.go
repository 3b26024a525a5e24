package source

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/resource"
)

// These are for a webhook, and for a NATS message, of which nothing tells the type.
const (
	fallbackType = "webhook"
	messageType  = "nats.message"
)

// A preset is all that sets one kind of sender apart.
type preset struct {
	// A request has to pass one of the schemes.
	schemes []scheme
	// secretAdvice says where the secret comes from.
	secretAdvice string

	attributes mapping
	// An adapter has a row for each kind of event, which comes before attributes. selector gives the key of the row.
	selector template
	adapter  map[string]mapping

	// payloadField says that the field "payload" of a form holds the data.
	payloadField bool
	// handshake, which may be nil, tells a request that only tests the URL, and gives its answer.
	handshake func(json string) (answer string, ok bool)
	// silent is for a sender that shows answers to its users.
	silent      bool
	hasSubjects bool
}

// A mapping has alternatives for each attribute. The first that gives a valid value counts.
type mapping struct{ id, source, typ, subject, time []template }

// presetAttributes are those of a mapping, in the order in which an event has them.
var presetAttributes = [...]string{"id", "source", "type", "subject", "time"}

func (m mapping) of(attribute string) []template {
	switch attribute {
	case "id":
		return m.id
	case "source":
		return m.source
	case "type":
		return m.typ
	case "subject":
		return m.subject
	case "time":
		return m.time
	}
	return nil
}

// texts compiles templates that are part of the program.
func texts(alternatives ...string) []template {
	templates := make([]template, len(alternatives))
	for i, text := range alternatives {
		var err error
		if templates[i], err = compileTemplate(text); err != nil {
			panic(err)
		}
	}
	return templates
}

// at is texts for values that are taken from the body as they are.
func at(paths ...string) (templates []template) {
	for _, p := range paths {
		templates = append(templates, texts("<$.body."+p+">")...)
	}
	return templates
}

func rewritten(templates []template, rewrite func(string) string) []template {
	for i := range templates {
		templates[i].rewrite = rewrite
	}
	return templates
}

var presets = map[resource.SourceKind]*preset{
	resource.SourceGitHub: {
		schemes:      []scheme{{header: "X-Hub-Signature-256", prefix: "sha256=", decode: hex.DecodeString, hash: sha256.New}},
		secretAdvice: "make one up, and give GitHub the same as the webhook's secret",
		attributes: mapping{
			id:     texts("<$.headers.x-github-delivery>"),
			source: at("repository.url"),
			typ:    texts("com.github.<$.headers.x-github-event>.<$.body.action>", "com.github.<$.headers.x-github-event>", "com.github.unknown"),
		},
		selector: texts("<$.headers.x-github-event>")[0], adapter: githubAdapter, payloadField: true,
	},
	resource.SourceGitLab: {
		schemes:      []scheme{{header: "X-Gitlab-Token", decode: asIs}, standardWebhooks("Webhook")},
		secretAdvice: "the webhook's signing token, or its secret token",
		attributes: mapping{
			id:     texts("<$.headers.idempotency-key>", "<$.headers.webhook-id>"),
			source: at("project.web_url"),
			typ:    texts("com.gitlab.<$.body.object_kind>", "com.gitlab.<$.body.event_name>", "com.gitlab.unknown"),
		},
		selector: at("object_kind")[0], adapter: gitlabAdapter,
	},
	resource.SourceStripe: {
		schemes: []scheme{{
			header: "Stripe-Signature", prefix: "v1=", separator: ",", decode: hex.DecodeString, hash: sha256.New,
			preamble: "{time}.", timePrefix: "t=",
		}},
		secretAdvice: "the endpoint's signing secret, which begins with whsec_",
		attributes: mapping{
			id: at("id"), typ: texts("com.stripe.<$.body.type>", "com.stripe.unknown"),
			subject: at("data.object.id", "related_object.id"), time: at("created"),
		},
	},
	resource.SourceShopify: {
		schemes:      []scheme{{header: "X-Shopify-Hmac-Sha256", decode: fromBase64, hash: sha256.New}},
		secretAdvice: "the app's client secret, or the key that the shop's admin shows under its webhooks",
		attributes: mapping{
			id:      texts("<$.headers.x-shopify-webhook-id>"),
			typ:     rewritten(texts("com.shopify.<$.headers.x-shopify-topic>", "com.shopify.unknown"), strings.NewReplacer("/", ".").Replace),
			subject: texts("<$.headers.x-shopify-shop-domain>"), time: texts("<$.headers.x-shopify-triggered-at>"),
		},
	},
	resource.SourceSlack: {
		schemes: []scheme{{
			header: "X-Slack-Signature", prefix: "v0=", decode: hex.DecodeString, hash: sha256.New,
			preamble: "v0:{time}:", timeHeader: "X-Slack-Request-Timestamp",
		}},
		secretAdvice: "the app's signing secret",
		attributes: mapping{
			id: at("event_id", "trigger_id"), time: at("event_time"),
			typ: texts("com.slack.<$.body.event.type>", "com.slack.<$.body.type>", "com.slack.unknown"),
		},
		// A slash command has no type, and is known by its field "command".
		selector:     rewritten(at("command"), func(command string) string { return command[:min(len(command), 1)] })[0],
		adapter:      map[string]mapping{"/": {typ: texts("com.slack.command"), subject: at("command")}},
		payloadField: true, handshake: slackHandshake, silent: true,
	},
	resource.SourceStandardWebhooks: {
		schemes:      []scheme{standardWebhooks("Webhook"), standardWebhooks("Svix")},
		secretAdvice: "the endpoint's signing secret, which begins with whsec_",
		attributes: mapping{
			id: texts("<$.headers.webhook-id>", "<$.headers.svix-id>"), typ: texts("<$.body.type>", fallbackType), time: at("timestamp"),
		},
	},
	resource.SourceGeneric: {secretAdvice: "the one that the sender uses", attributes: mapping{typ: texts(fallbackType)}},
	resource.SourceNATS:    {hasSubjects: true, attributes: mapping{typ: texts(messageType), subject: texts("<$.subject>")}},
}

func slackHandshake(json string) (answer string, ok bool) {
	if gjson.Get(json, "type").Str == "url_verification" {
		return strings.Clone(gjson.Get(json, "challenge").Str), true
	}
	// Slack tests the certificate of a slash command's URL in this way.
	return "", gjson.Get(json, "ssl_check").Str == "1"
}
