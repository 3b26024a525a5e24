package webhook

import (
	"net/netip"
	"syscall"
)

// An AddressCheck returns an error if an address may not be dialled. Sinks of every protocol apply it through these methods.
type AddressCheck func(netip.Addr) error

// Origin refuses a literal address, or localhost, that a dial would refuse. It looks up no names.
func (check AddressCheck) Origin(o Origin) error {
	if addr, ok := o.Addr(); ok {
		return check(addr)
	}
	if o.IsLocalhost() && check(netip.IPv6Loopback()) != nil {
		return check(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	return nil
}

// Control is for a net.Dialer. It sees each address after resolution, so a name that changes its answer gains nothing.
func (check AddressCheck) Control(_, address string, _ syscall.RawConn) error {
	resolved, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return check(resolved.Addr())
}
