package importer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

func isEventBridge(n node) bool {
	return n.hasAny("Rules", "EventPattern", "ScheduleExpression")
}

// readEventBridge reads the answer of list-rules, or one rule, as describe-rule and --query Rules print it.
func (im *Importer) readEventBridge(n node) {
	if !n.hasAny("Rules") {
		im.readRule(n)
		return
	}
	im.each(n.get("Rules"), (*Importer).readRule)
	if token := n.get("NextToken"); !token.empty() {
		im.begin(token).skip(token, "the rules after this page; list them again without --max-items, --limit and --no-paginate")
	}
}

func (im *Importer) readRule(n node) {
	d := im.begin(n)
	d.name = d.text(n.get("Name"))
	pattern, schedule := n.get("EventPattern"), n.get("ScheduleExpression")
	d.fields(n, "Name", "Arn", "EventPattern", "State", "Description", "ScheduleExpression", "RoleArn", "ManagedBy",
		"EventBusName", "CreatedBy", "Targets")
	switch {
	case pattern.empty() && schedule.empty():
		d.fail(n, "the rule has no EventPattern")
		return
	case pattern.empty():
		d.skip(schedule, "the bus has no schedules; have cron run `eventbus send`")
		return
	case !schedule.empty():
		d.warn(schedule, "not carried over: the bus has no schedules; have cron run `eventbus send`")
	}
	d.ruleBus(n)
	d.eventPattern(pattern)

	switch state := n.get("State"); d.text(state) {
	case "DISABLED":
		d.disabled = true
	case "", "ENABLED", "ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS":
	default:
		d.fail(state, "expected ENABLED or DISABLED")
	}
	d.setDescription(n.get("Description"))
	if targets := n.get("Targets"); !targets.empty() {
		d.warn(targets, "not carried over: a subscription has one sink, which is a URL")
	} else if d.options.Sink == "" {
		d.warn(n, "it has no sink, because AWS lists a rule without its targets")
	}
	if role := n.get("RoleArn"); !role.empty() {
		d.warn(role, "not carried over: the bus assumes no roles, so set sinkcredential if the sink needs one")
	}
	if service := n.get("ManagedBy"); !service.empty() {
		d.warn(service, "%s made this rule for its own use, so you may not want it", service.text())
	}
}

// ruleBus finds the event bus. A rule's ARN is arn:aws:events:REGION:ACCOUNT:rule/NAME, with BUS/ in front of the name
// for any bus but the default one. EventBusName may be an ARN too.
func (d *draft) ruleBus(rule node) {
	bus := d.text(rule.get("EventBusName"))
	if _, name, isARN := strings.Cut(bus, ":event-bus/"); isARN {
		bus = name
	}
	owner, path, _ := strings.Cut(d.text(rule.get("Arn")), ":rule/")
	d.bus = cmp.Or(bus, path[:max(strings.LastIndex(path, "/"), 0)], "default")
	d.scope, d.stream = d.bus, "the event bus "+d.bus
	if parts := strings.Split(owner, ":"); len(parts) == 5 {
		d.stream += fmt.Sprintf(" of account %s in %s", parts[4], parts[3])
	}
}

// eventPattern converts a pattern, which AWS prints as JSON in a string, and people also write as an object.
func (d *draft) eventPattern(n node) {
	if n.isText() {
		n.raw = jsonscan.Trim(n.text())
		if syntax, ok := errors.AsType[*jsonscan.Error](jsonscan.Validate(n.raw, event.MaxDepth)); ok {
			line, column := jsonscan.Position(n.raw, syntax.Offset)
			d.fail(n, "the pattern is not valid JSON, at its line %d, column %d: %s", line, column, syntax.Detail)
			return
		}
	}
	f := filter{Pattern: []byte(n.raw)}
	if d.checkFilter(n, f) {
		d.out.Filters = []filter{f}
		d.checkEnvelope(n)
	}
}

// checkEnvelope notes the fields of AWS's envelope that a CloudEvent lacks. They stay in the pattern, which would take
// more events without them.
func (d *draft) checkEnvelope(pattern node) {
	for key, member := range pattern.members() {
		switch field, _, _ := strings.Cut(key, "."); field {
		case "source", "id", "time", "detail", "detail-type":
		case "$or":
			for alternative := range member.elements() {
				d.checkEnvelope(alternative)
			}
		case "resources":
			d.warn(member, "a CloudEvent has no list of resources, so this reads an extension of that name, which is one text; "+
				"have the producer set it, or test subject or a list in the data instead")
		default:
			d.warn(member, "this reads the attribute or extension %s here, which the producer has to set", field)
		}
	}
}
