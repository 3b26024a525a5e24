package fair

import "context"

type ownerKey struct{}

// WithOwner returns a context whose work is counted for an owner.
func WithOwner(ctx context.Context, o Owner) context.Context {
	return context.WithValue(ctx, ownerKey{}, o)
}

// OwnerOf returns the zero Owner for work that no subscription has asked for, such as a dry run. All such work has
// one share together.
func OwnerOf(ctx context.Context) Owner {
	o, _ := ctx.Value(ownerKey{}).(Owner)
	return o
}
