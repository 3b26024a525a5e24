package bus

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/subscription"
)

func TestRotationsAtOnceOnTwoReplicasLoseNoSecret(t *testing.T) {
	first := newRig(t, onNATS)
	replicas := []*rig{first, first.replica()}
	for _, r := range replicas {
		r.await("the upgrade", r.config.Store.Upgraded)
	}
	first.subscribe("a")
	shown := make([]string, 6)
	var rotations sync.WaitGroup
	for i := range shown {
		rotations.Go(func() {
			s, err := replicas[i%2].RotateSigningSecret(first.ctx, "a", subscription.Duration(time.Hour), 0)
			if err == nil {
				shown[i] = s.SigningSecrets[0]
			} else if !errors.Is(err, ErrConflict) {
				t.Error(err)
			}
		})
	}
	rotations.Wait()
	shown = slices.DeleteFunc(shown, func(secret string) bool { return secret == "" })
	equal(t, "rotations within the limit on secrets", len(shown), 4)
	for _, r := range replicas {
		equalIDs(t, "the secrets in force", sorted(must(r.Subscription(r.ctx, "a"))(t).SigningSecrets), sorted(shown))
	}
}

func TestWhatFormat1WouldDropIsRefused(t *testing.T) {
	plain := must(subscription.Parse([]byte("sink: https://example.com")))(t)
	described, labelled, signed := plain, plain, must(plain.Rotated(time.Now(), time.Hour))(t)
	described.Description, labelled.Labels = "text", map[string]string{"a": "b"}
	for pointer, spec := range map[string]subscription.Subscription{
		"/description": described, "/labels": labelled, "/overlap": must(signed.Rotated(time.Now(), time.Hour))(t),
	} {
		equal(t, "the refused field", pointerOf(t, checkForFormat1(&spec, must(spec.Compile())(t))), pointer)
	}
	replaced := must(signed.Rotated(time.Now(), 0))(t)
	check(t, checkForFormat1(&replaced, must(replaced.Compile())(t)))
}
