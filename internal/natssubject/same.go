package natssubject

// SameServer reports whether a credential for the stored URL may go to the written one.
func SameServer(written, stored string) bool {
	next, err := ParseURL(written)
	previous, _ := ParseURL(stored)
	return err == nil && next == previous
}
