package api

import (
	"net/http"
	"time"

	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const defaultOverlap = subscription.Duration(24 * time.Hour)

func rotateSigningSecret(c call, body []byte) error {
	object, err := readObject(body)
	if err != nil {
		return err
	}
	overlap := defaultOverlap
	err = strictjson.Read(object, nil, func(v strictjson.Value) { v.Object(strictjson.Field("overlap", strictjson.Duration(&overlap))) })
	if err != nil {
		return err
	}
	version, err := expectedVersion(c)
	if err != nil {
		return err
	}
	s, err := c.engine.RotateSigningSecret(c.ctx(), c.param("id"), overlap, version)
	if err != nil {
		return err
	}
	c.w.Header().Set("ETag", etag(s.Version))
	return answer(c, http.StatusOK, subscription.Rotation{Secret: s.SigningSecrets[0], SigningKeys: s.Masked().SigningKeys}, nil)
}
