package importer

import (
	"strconv"
	"testing"
)

func TestListRules(t *testing.T) {
	results := importAll(t, Options{}, sample(t, "eventbridge.json"))
	results[0].want(t, `{"name":"big-orders","description":"Orders over 100","filters":[{"pattern":{"source":["shop"],"detail-type":["Order Paid"],`+
		`"detail":{"total":[{"numeric":[">",100]}],"gift":[true,null],"code":["007",7]}}}]}`,
		"f:3: big-orders: it has no sink")
	const paid = `"source":"shop","type":"Order Paid",`
	results[0].wantVerdicts(t, map[string]bool{
		paid + `"data":{"total":250,"gift":null,"code":7}`: true, paid + `"data":{"total":5,"gift":null,"code":7}`: false,
		`"source":"shop","data":{"total":250,"gift":null,"code":7}`: false,
	})
	results[1].want(t, "", "f:15: nightly: /ScheduleExpression: left out")
	wantNotes(t, results[2].Warnings, "f:21: one-bucket: /EventPattern/resources: a CloudEvent has no list of resources", "no sink")
	results[2].wantVerdicts(t, map[string]bool{`"source":"aws.s3"`: false, `"source":"aws.s3","resources":"arn:aws:s3:::invoices"`: true})
	results[3].want(t, "", "refunds: left out: it is disabled")

	r := importAll(t, Options{Disabled: true, Sink: "https://a.example"}, sample(t, "eventbridge.json"))[3]
	if r.want(t, `{"name":"refunds","filters":[{"pattern":{"detail-type":[{"prefix":"Refund"}]}}],"sink":"https://a.example"}`); !r.Disabled {
		t.Error("the rule is not known to be disabled")
	}
}

func TestDescribeRule(t *testing.T) {
	results := importAll(t, Options{Sink: "https://a.example"}, `
Name: r
Arn: arn:aws:events:eu-west-1:111122223333:rule/aws.partner/example.com/shop/r
EventPattern: '{"$or": [{"region": ["eu-west-1"]}, {"detail.a": [1]}]}'
ScheduleExpression: rate(1 day)
RoleArn: arn:aws:iam::111122223333:role/r
ManagedBy: schemas.amazonaws.com
CreatedBy: "111122223333"
State: ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS
---
Rules:
  - {Name: a, Arn: "arn:aws:events:eu-west-1:1:rule/a", EventPattern: {source: [x]}}
  - {Name: b, Arn: "arn:aws:events:us-east-1:1:rule/b", EventPattern: {source: [x]}, EventBusName: "arn:aws:events:us-east-1:1:event-bus/default"}
NextToken: abc
`)
	results[0].want(t, `{"name":"r","bus":"aws.partner-example.com-shop","filters":[{"pattern":{"$or":[{"region":["eu-west-1"]},{"detail.a":[1]}]}}],"sink":"https://a.example"}`,
		"/ScheduleExpression: not carried over", "/EventPattern/$or/0/region: this reads the attribute or extension region", "/RoleArn", "schemas.amazonaws.com made")
	wantNotes(t, results[1].Warnings)
	wantNotes(t, results[2].Warnings, "the event bus default of account 1 in eu-west-1 and the event bus default of account 1 in us-east-1 both become")
	results[3].want(t, "", "f:14: left out: the rules after this page")
}

func TestARuleIsLeftOutRatherThanWidened(t *testing.T) {
	wantRefusals(t, func(pattern string) string { return `{"Name": "r", "EventPattern": ` + strconv.Quote(pattern) + "}" }, map[string]string{
		``:                                    "no EventPattern",
		` `:                                   "not valid JSON",
		`{"source": ["a"]`:                    "not valid JSON, at its line 1, column 17",
		`{}`:                                  "r: /EventPattern:",
		`null`:                                "r: /EventPattern:",
		`{"detail": {"a": [{"regex": "b"}]}}`: "r: /EventPattern/detail/a/0",
	})
	wantRefusals(t, func(rule string) string { return `{"Rules": [` + rule + "]}" }, map[string]string{
		`"name"`: "expected an object",
		`{"EventPattern": {"source": ["a"]}, "State": "OFF"}`: "expected ENABLED or DISABLED",
	})
}
