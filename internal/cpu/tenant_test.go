package cpu

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

// A sleep on the virtual clock stands for work.
func TestATenantWorksForAQuarterOfTheTime(t *testing.T) {
	for tenant, want := range map[uint64]float64{0: 1, 7: 1.0 / tenantShare} {
		synctest.Test(t, func(t *testing.T) {
			const steps, step = 4000, 50 * time.Microsecond
			tenants = fair.NewPacer(timeSlice/2, 2*timeSlice) // Each virtual clock begins at the same time.
			began := time.Now()
			err := Run(fair.WithOwner(t.Context(), fair.Owner{Tenant: tenant, Subscription: 1}), func(m *Meter) {
				for n := 0; n < steps && m.Spend(clockCheckWork+1); n++ {
					time.Sleep(step)
				}
			})
			if share := float64(steps*step) / float64(time.Since(began)); err != nil || math.Abs(share-want) > want/10 {
				t.Errorf("the tenant %d has worked for %.2f of the time, want %.2f: %v", tenant, share, want, err)
			}
			time.Sleep(timeSlice) // The last rest ends.
		})
	}
}
