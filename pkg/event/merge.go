package event

import "strings"

// merge adds an attribute that may have been given already, under a name that folds to the same. It reports false,
// and changes nothing, if the two values conflict.
func (d *draft) merge(a Attribute) (agrees bool, err error) {
	i := d.index(a.Name)
	if i < 0 {
		return true, d.add(a)
	}
	switch earlier := &d.attributes()[i]; {
	case earlier.Value == a.Value:
		// Of 7 and "7" the string is kept, whichever came first, since it is valid wherever the number is.
		if a.Type == String {
			earlier.Type = String
		}
	case extendsTransactionID(a, *earlier):
		*earlier = a
	case !extendsTransactionID(*earlier, a):
		return false, nil
	}
	return true, nil
}

// extendsTransactionID reports whether long says all that short does. With transaction metadata on, Debezium for
// PostgreSQL sends the transaction's number as iodebeziumtxId, and "number:LSN" as iodebeziumtxid.
func extendsTransactionID(long, short Attribute) bool {
	return long.Name == "iodebeziumtxid" && strings.HasPrefix(long.Value, short.Value+":")
}
