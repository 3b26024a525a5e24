package subscription

import (
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
)

// maxDescription keeps a page of statuses small, each of which carries one.
const maxDescription = 2048

func (s *Subscription) checkDescription(p *problems) {
	if len(s.Description) > maxDescription {
		p.Addf("/description", "description has %d bytes, and the limit is %d; shorten it, or link to the rest", len(s.Description), maxDescription)
	}
	if strings.ContainsFunc(s.Description, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }) {
		p.Addf("/description", "description holds a control character other than a tab or a line break; remove it")
	}
}

func (s *Subscription) checkLabels(p *problems) {
	if len(s.Labels) > resource.MaxLabels {
		p.Addf("/labels", "there are %d labels, and the limit is %d; what no list selects by can go into config", len(s.Labels), resource.MaxLabels)
		return
	}
	for _, key := range sortedKeys(s.Labels) {
		p.Add(strictjson.PointerTo("/labels", key), resource.CheckLabel(key, s.Labels[key]))
	}
}
