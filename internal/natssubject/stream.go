package natssubject

import (
	"errors"
	"fmt"
	"strings"
)

// maxStream is the server's own limit.
const maxStream = 255

// CheckStream refuses a name that no stream can have, or that a source must not read.
func CheckStream(name string) error {
	switch {
	case name == "":
		return errors.New("name the JetStream stream to read, such as ORDERS")
	case len(name) > maxStream:
		return fmt.Errorf("the name of a stream has at most %d bytes", maxStream)
	case strings.ContainsAny(name, `./\`):
		return errors.New("the name of a stream cannot hold a dot or a slash; a subject such as orders.paid goes in the field subject")
	case flawIn(name) != "":
		return fmt.Errorf("the name of a stream cannot hold %s", flawIn(name))
	case strings.HasPrefix(name, "EVENTBUS_") || strings.HasPrefix(name, "KV_eventbus_"):
		return errors.New("streams named EVENTBUS_… and KV_eventbus_… are a bus's own store, with its secrets; to pass on a bus's events, subscribe to it")
	}
	return nil
}

// CheckFilter refuses what cannot select some of a stream's subjects.
func CheckFilter(subject string) error {
	if len(subject) > maxSubject {
		return fmt.Errorf("a subject has at most %d bytes", maxSubject)
	}
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		switch {
		case token == "":
			return errEmptyToken
		case token == "*" || token == ">" && i == len(tokens)-1:
		case strings.ContainsAny(token, "*>"):
			return errors.New("a wildcard is a whole token, and > is the last, as in orders.*.paid or orders.>")
		case flawIn(token) != "":
			return fmt.Errorf("a subject cannot hold %s", flawIn(token))
		}
	}
	return nil
}
