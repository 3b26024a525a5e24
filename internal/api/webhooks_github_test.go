package api_test

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

// byTheAdapter has the subject that the adapter in cloudevents/spec gives each public payload, and the type and the source
// where they differ from those of the event in which the payload is wrapped.
var byTheAdapter = map[string]struct{ typ, source, subject string }{
	"branch_protection_rule":         {subject: "37429269"},
	"check_run":                      {subject: "128620228"},
	"check_suite":                    {subject: "118578147"},
	"code_scanning_alert":            {subject: "10"},
	"commit_comment":                 {source: "https://api.github.com/repos/Codertocat/Hello-World/comments/33548674/6113728f27ae82c7b1a177c8d03f9e96e0adf246", subject: "33548674"},
	"create":                         {typ: "com.github.create.tag", subject: "simple-tag"},
	"delete":                         {typ: "com.github.delete.tag", subject: "simple-tag"},
	"dependabot_alert":               {subject: "20"},
	"deploy_key":                     {subject: "100"},
	"deployment":                     {typ: "com.github.deployment", subject: "145988746"},
	"deployment_review":              {subject: "5453085689"},
	"deployment_status":              {typ: "com.github.deployment_status.in_progress", source: "https://api.github.com/repos/Codertocat/Hello-World/deployments/145988746", subject: "https://api.github.com/repos/Codertocat/Hello-World/deployments/145988746/statuses/209916254"},
	"discussion":                     {subject: "3299614"},
	"discussion_comment":             {subject: "3299614"},
	"fork":                           {subject: "https://api.github.com/repos/Octocoders/Hello-World"},
	"github_app_authorization":       {typ: "com.github.github_app_authorization", source: "https://api.github.com/users/octocat"},
	"installation":                   {source: "https://api.github.com/users/Codertocat", subject: "957387"},
	"installation_repositories":      {source: "https://api.github.com/users/Codertocat", subject: "957387"},
	"issue_comment":                  {source: "https://api.github.com/repos/Codertocat/Hello-World/issues/1", subject: "492700400"},
	"issues":                         {subject: "1"},
	"label":                          {subject: ":bug: Bugfix"},
	"marketplace_purchase":           {source: "https://api.github.com/users", subject: "organizationUsername"},
	"member":                         {subject: "hacktocat"},
	"membership":                     {typ: "com.github.membership.team.added", source: "https://api.github.com/teams/3253328", subject: "Codertocat"},
	"merge_group":                    {subject: "refs/heads/gh-readonly-queue/main/pr-104-929f8209d40f77f4abc622a499c93a83babdbe64"},
	"meta":                           {subject: "101047067"},
	"milestone":                      {subject: "1"},
	"org_block":                      {source: "https://api.github.com/orgs/Octocoders", subject: "hacktocat"},
	"organization":                   {source: "https://api.github.com/orgs/Octocoders", subject: "hacktocat"},
	"package":                        {subject: "10696"},
	"page_build":                     {subject: "https://api.github.com/repos/Codertocat/Hello-World/pages/builds/130514899"},
	"project":                        {subject: "2640902"},
	"project_card":                   {subject: "21567453"},
	"project_column":                 {subject: "5368157"},
	"projects_v2_item":               {source: "/sources/repo", subject: "5679898"},
	"public":                         {source: "https://api.github.com/users/Codertocat", subject: "Hello-World"},
	"pull_request":                   {subject: "2"},
	"pull_request_review":            {source: "https://api.github.com/repos/hellomouse/GNS/pulls/902", subject: "237895671"},
	"pull_request_review_comment":    {source: "https://api.github.com/repos/Codertocat/Hello-World/pulls/2", subject: "284312630"},
	"pull_request_review_thread":     {source: "https://api.github.com/repos/Codertocat/Hello-World/pulls/2", subject: "279147437"},
	"push":                           {subject: "refs/tags/simple-tag"},
	"registry_package":               {subject: "https://github.com/Codertocat/hello-world/packages/10696"},
	"release":                        {subject: "17372790"},
	"repository":                     {source: "https://api.github.com/users/Octocoders", subject: "Hello-World"},
	"repository_dispatch":            {source: "https://api.github.com/users/octo-org"},
	"repository_import":              {source: "https://api.github.com/users/Codertocat", subject: "Hello-World"},
	"repository_vulnerability_alert": {subject: "91095730"},
	"secret_scanning_alert":          {subject: "191"},
	"security_advisory":              {source: "github.com", subject: "GHSA-rf4j-j272-fj86"},
	"sponsorship":                    {source: "/sources/repo", subject: "monalisa"},
	"status":                         {subject: "6113728f27ae82c7b1a177c8d03f9e96e0adf246"},
	"team":                           {subject: "3253328"},
	"team_add":                       {subject: "3253328"},
	"workflow_dispatch":              {subject: ".github/workflows/hello-world-workflow.yml"},
	"workflow_job":                   {subject: "linters"},
	"workflow_run":                   {subject: "test"},
}

func TestRealGitHubPayloadsArriveWithTheirBytesAndTheAdaptersAttributes(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		t.Skip("EVENTBUS_TEST_DATA does not name a folder with github-events.ndjson")
	}
	b, sink := start(t)
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	b.Subscribe(`{"sink": "` + sink.URL + `/all", "delivery": {"orderby": "*"}, "protocolsettings": {"mode": "binary"}}`)
	b.Subscribe(strings.Replace(readFile(t, "../../examples/subscriptions/prefix.json"), "http://127.0.0.1:9090", sink.URL, 1))

	lines := strings.Split(strings.TrimSpace(readFile(t, folder, "github-events.ndjson")), "\n")
	for i, line := range lines {
		wrapped := decode[struct {
			ID, Source, Type string
			Data             json.RawMessage
		}](t, line)
		kind := strings.Split(wrapped.Type, ".")[2]
		postAsGitHub(b, "hush", kind, wrapped.ID, string(wrapped.Data)).Want(200, `"accepted":1`)

		delivery := sink.Wait("/all", i+1)[i]
		events, err := event.ReadHTTP(delivery.Header, []byte(delivery.Body), 0)
		if err != nil {
			t.Fatal(err)
		}
		got, want := events[0], byTheAdapter[kind]
		subject, _ := got.Attribute("subject")
		if got.ID() != wrapped.ID || got.Type() != cmp.Or(want.typ, wrapped.Type) || got.Source() != cmp.Or(want.source, wrapped.Source) || subject.Value != want.subject {
			t.Errorf("%s has the id %s, the type %s, the source %s and the subject %q; want %+v", kind, got.ID(), got.Type(), got.Source(), subject.Value, want)
		}
		if delivery.Body != string(wrapped.Data) || got.Data().Kind != event.JSONData {
			t.Errorf("the data of %s has changed", kind)
		}
	}
	if stars := sink.Wait("/prefix", 1); len(lines) != 60 || len(stars) != 1 || !strings.Contains(stars[0].Body, `"com.github.star.created"`) {
		t.Errorf("of %d payloads, %d matched the example", len(lines), len(stars))
	}
}
