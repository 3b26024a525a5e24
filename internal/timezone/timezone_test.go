package timezone

import "testing"

func TestOnlyZonesOfTheDatabaseAreLoaded(t *testing.T) {
	for name, want := range map[string]bool{
		"": true, "UTC": true, "Europe/Berlin": true, "Etc/GMT+1": true, "America/Argentina/Buenos_Aires": true,
		"Local": false, "localtime": false, "./localtime": false, "../UTC": false, "Europe": false, "Europe/Nowhere": false,
	} {
		for range 2 { // The second answer comes from the cache.
			if zone, found := Load(name); found != want || (zone != nil) != want {
				t.Errorf("Load(%q) = %v, %v", name, zone, found)
			}
		}
	}
}
