package delivery

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Policy says which addresses may be dialled. Public addresses always may; link-local, multicast, unspecified and
// cloud metadata addresses never may.
type Policy struct {
	AllowPrivate bool           // allows every loopback and private address
	Allow        []netip.Prefix // allows these loopback and private ranges
	// Remedy is for refusals that outsiders will read. If it is set they leave out the address, which could reveal the
	// inner network, and that of a loopback or private address ends with this advice.
	Remedy string
}

var (
	forbiddenRanges = prefixes(
		"0.0.0.0/8", "::/128", // unspecified, which reaches the local host
		"169.254.0.0/16", "fe80::/10", // link-local, where most clouds keep their metadata
		"224.0.0.0/4", "ff00::/8", "255.255.255.255/32", // multicast and broadcast
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", // metadata: Alibaba, Azure, Oracle
		"fd00:ec2::/32", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128", // metadata: AWS, Google, Oracle
		"fd00:42::42/128", "fd00:a9fe:a9fe::1/128", // metadata: Scaleway, Akamai
	)
	privateRanges = prefixes(
		"127.0.0.0/8", "::1/128",
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10",
		"100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", // not routed publicly, so used inside networks
		"64:ff9b:1::/48", "2001::/32", // local NAT64 and Teredo, which may lead anywhere
	)
	// These carry an IPv4 address in their last four bytes: compatible, translated and NAT64 addresses.
	ipv4SuffixRanges = prefixes("::/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/96")
	sixToFourRange   = netip.MustParsePrefix("2002::/16")
)

// Check returns an error, which names the remedy, if the address may not be dialled.
func (p Policy) Check(addr netip.Addr) error {
	if !addr.IsValid() {
		return errors.New("the address is not an IP address")
	}
	addr = addr.WithZone("").Unmap() // No prefix contains an address that has a zone.
	reached := embeddedIPv4(addr)
	if contains(forbiddenRanges, reached) && p.Remedy != "" {
		return errors.New("the host has a link-local, multicast, unspecified or cloud metadata address; use one on the public internet")
	}
	if contains(forbiddenRanges, reached) {
		return fmt.Errorf("%s is a link-local, multicast, unspecified or cloud metadata address, "+
			"which is refused even with --allow-sink; use another address", addr)
	}
	for _, a := range []netip.Addr{reached, addr} {
		switch {
		case !contains(privateRanges, a) || p.AllowPrivate || contains(p.Allow, a):
		case p.Remedy != "":
			return errors.New("the host has a loopback or private address; " + p.Remedy)
		default:
			return fmt.Errorf("%s is a loopback or private address; to deliver there, start the server with --allow-sink %s",
				addr, netip.PrefixFrom(a, a.BitLen()))
		}
	}
	return nil
}

// embeddedIPv4 returns the IPv4 address that an IPv6 address stands for, or else the address itself.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case addr.IsLoopback():
		return addr
	case contains(ipv4SuffixRanges, addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFourRange.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr
}

func contains(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}
