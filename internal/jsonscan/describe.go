package jsonscan

// Describe names the type of a valid value for a message, such as "a string". It takes "" for null.
func Describe(value string) string {
	if value == "" {
		return "null"
	}
	switch value[0] {
	case 'n':
		return "null"
	case '"':
		return "a string"
	case 't', 'f':
		return "a Boolean"
	case '{':
		return "an object"
	case '[':
		return "an array"
	}
	return "a number"
}
