package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func subscriptionQuery(c call) (bus.SubscriptionQuery, error) {
	labels, err := resource.ParseLabelSelector(c.query["label"])
	if err != nil {
		return bus.SubscriptionQuery{}, badRequest("%v", err)
	}
	limit, limitErr := c.limit()
	tenant, err := c.tenant()
	return bus.SubscriptionQuery{
		Bus: c.query.Get("bus"), Tenant: tenant, Search: c.query.Get("q"), Labels: labels, After: c.query.Get("after"), Limit: limit,
	}, cmp.Or(limitErr, err)
}

func listSubscriptions(c call) error {
	q, err := subscriptionQuery(c)
	if err != nil {
		return err
	}
	fetch := func() (page []subscription.Subscription, err error) {
		page, q.After, err = c.engine.Subscriptions(c.ctx(), q)
		masked := make([]subscription.Subscription, len(page))
		for i, s := range page {
			masked[i] = c.masked(s)
		}
		return masked, err
	}
	page, err := fetch()
	if q.Limit > 0 || err != nil {
		return answerPage(c, page, q.After, err)
	}
	// The Subscriptions API has no pages, so its clients get all in one array.
	q.Limit = bus.MaxPage
	for all := startList(c); ; {
		for i := range page {
			all.add(&page[i])
		}
		if q.After == "" {
			all.end()
			return nil
		}
		page, err = fetch()
		abortIf(err)
	}
}

// masked returns what the caller may see of s. A URL's path can be a secret, so only an admin is shown it.
func (c call) masked(s subscription.Subscription) subscription.Subscription {
	if c.caller.SeesURLs() {
		return s.Masked()
	}
	return s.MaskedWithURLs()
}

func answerSubscription(c call, status int, s subscription.Subscription, err error) error {
	if err != nil {
		return err
	}
	s.Warnings = slices.Concat(s.Warnings, c.engine.SchemaWarnings(c.ctx(), s))
	c.w.Header().Set("ETag", etag(s.Version))
	return answer(c, status, c.masked(s), nil)
}

func etag(version uint64) string { return `"` + strconv.FormatUint(version, 10) + `"` }

func createSubscription(c call, body []byte) error {
	s, err := subscription.Parse(body)
	if err != nil {
		return err
	}
	if s, err = c.engine.CreateSubscription(c.ctx(), s); err == nil {
		c.w.Header().Set("Location", "/subscriptions/"+url.PathEscape(s.ID))
	}
	return answerSubscription(c, http.StatusCreated, s, err)
}

func getSubscription(c call) error {
	s, err := c.engine.Subscription(c.ctx(), c.param("id"))
	return answerSubscription(c, http.StatusOK, s, err)
}

func updateSubscription(c call, body []byte) error {
	id := c.param("id")
	s, err := subscription.Parse(body)
	if err != nil {
		return err
	}
	version, err := expectedVersion(c)
	if err != nil {
		return err
	}
	if written := writtenID(body); written != "" && written != id {
		if _, err := c.engine.Subscription(c.ctx(), id); err != nil {
			return err
		}
		return invalid("/id", "the id %.80q differs from the one in the path, and an id cannot change; leave it out", written)
	}
	s, err = c.engine.UpdateSubscription(c.ctx(), id, s, version)
	return answerSubscription(c, http.StatusOK, s, err)
}

// writtenID returns the id in a body that has been parsed, which Parse ignores.
func writtenID(body []byte) string {
	object, _ := readObject(body)
	for name, value := range jsonscan.Members(object) {
		if name == "id" && value[0] == '"' {
			return jsonscan.Unquote(value)
		}
	}
	return ""
}

func deleteSubscription(c call) error {
	version, err := expectedVersion(c)
	if err != nil {
		return err
	}
	s, err := c.engine.DeleteSubscription(c.ctx(), c.param("id"), version)
	return answerSubscription(c, http.StatusOK, s, err)
}

// expectedVersion returns the present version if If-Match names it, for the
// write to compare again, or 0 if any version will do.
func expectedVersion(c call) (uint64, error) {
	tags := strings.Join(c.r.Header.Values("If-Match"), ",")
	if tags == "" || tags == "*" {
		return 0, nil
	}
	s, err := c.engine.Subscription(c.ctx(), c.param("id"))
	if err != nil {
		return 0, err
	}
	for tag := range strings.SplitSeq(tags, ",") {
		if taggedVersion(tag) == strconv.FormatUint(s.Version, 10) {
			return s.Version, nil
		}
	}
	return 0, refusal(http.StatusPreconditionFailed,
		"the subscription has changed, and its ETag is now %s; read it again and repeat the change", etag(s.Version))
}

// taggedVersion returns the version in an entity tag. Shells eat a tag's quotes, and proxies that compress either
// weaken it, as W/"3", or add their encoding, as "3-gzip".
func taggedVersion(tag string) string {
	version, _, _ := strings.Cut(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), "-")
	return version
}
