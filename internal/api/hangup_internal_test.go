package api

import (
	"context"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkEndsSoonAfterItsClientStopsSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		wait := func(c call) error {
			<-c.ctx().Done()
			return nil
		}
		c := call{r: httptest.NewRequestWithContext(client, "GET", "/", nil), work: context.WithoutCancel(client)}
		if err := lingering(longLinger, lingering(shortLinger, wait))(c); err != nil || time.Since(began) != time.Hour+shortLinger {
			t.Errorf("the work ended after %v with %v", time.Since(began), err)
		}
	})
}
