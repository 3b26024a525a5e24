package delivery

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// The policy is tested as a function. Only the test's own sink is ever dialled.
func TestPolicy(t *testing.T) {
	everything := Policy{AllowPrivate: true, Allow: prefixes("0.0.0.0/0", "::/0")}
	for _, text := range strings.Fields(`169.254.169.254 ::ffff:169.254.169.254 ::169.254.169.254 64:ff9b::a9fe:a9fe
		64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe:: ::ffff:0:a9fe:a9fe fe80::1 fe80::1%eth0 0.0.0.0 0.1.2.3 :: ::%lo ::ffff:0.0.0.0
		fd00:ec2::254 fd00:ec2::254%eth0 fd20:ce::254 100.100.100.200 168.63.129.16 224.0.0.1 ff02::1 255.255.255.255`) {
		if everything.Check(netip.MustParseAddr(text)) == nil {
			t.Errorf("%s was allowed", text)
		}
	}
	for _, text := range strings.Fields(`127.0.0.1 127.9.9.9 ::1 ::1%lo ::ffff:127.0.0.1 10.1.2.3 172.31.0.1 192.168.0.1
		100.64.0.1 fd12::1 fd12::1%eth0 64:ff9b::10.0.0.1 64:ff9b:1::8.8.8.8 2002:a00:1::1 198.18.0.1`) {
		addr := netip.MustParseAddr(text)
		_, remedy, found := strings.Cut(fmt.Sprint(Policy{}.Check(addr)), "--allow-sink ")
		if !found {
			t.Errorf("%s was not refused with the flag's name", text)
		} else if (Policy{Allow: prefixes(remedy)}).Check(addr) != nil || (Policy{AllowPrivate: true}).Check(addr) != nil {
			t.Errorf("%s is refused even with %s", text, remedy)
		}
	}
	for _, text := range strings.Fields(`203.0.113.7 172.32.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7`) {
		if err := (Policy{}).Check(netip.MustParseAddr(text)); err != nil {
			t.Error(err)
		}
	}
	if (Policy{Allow: prefixes("10.1.0.0/16")}).Check(netip.MustParseAddr("10.2.0.1")) == nil || everything.Check(netip.Addr{}) == nil {
		t.Error("an address outside the allowed range passed")
	}
}

func TestCheckURL(t *testing.T) {
	s := NewSender(Config{})
	defer s.Close()
	for url, allowed := range map[string]bool{
		"https://example.com/x": true, "http://203.0.113.7": true, "http://LocalHost.:80/": false, "http://a.localhost": false,
		"http://[::1]:8080": false, "http://[fe80::1%25eth0]/": false, "http://10.0.0.1/": false, "ftp://example.com": false,
		"http://ｌｏｃａｌｈｏｓｔ/": false, "http://１２７。０。０。１/": false, "http://MÜNCHEN.test/": true,
	} {
		if err := s.CheckURL(url); (err == nil) != allowed {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestPolicyAppliesAfterResolutionAndToTokenEndpoints(t *testing.T) {
	url, requests := recordingSink(t)
	url = strings.Replace(url, "127.0.0.1", "localhost", 1)
	s := NewSender(Config{})
	defer s.Close()
	for _, c := range []*Credential{nil, {Type: ClientCredentials, Identifier: "id", Secret: "s3cret", TokenEndpoint: url}} {
		result := must(s.Endpoint(Target{URL: url, Credential: c}, nil)).Send(t.Context(), message())
		if !strings.Contains(fmt.Sprint(result.Err), "--allow-sink") || len(requests) > 0 {
			t.Errorf("got %+v and %d requests", result, len(requests))
		}
	}
}
