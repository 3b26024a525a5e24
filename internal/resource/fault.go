package resource

// A Fault points at the part of a request's body that is wrong.
type Fault struct {
	Pointer string `json:"pointer"`
	Detail  string `json:"detail"`
	Column  int    `json:"column,omitempty"`
}
