package source

import "strings"

// These tables follow the adapters in github.com/cloudevents/spec. A row has only what differs from its preset's own
// attributes, which also stand in where a payload lacks what the adapter reads.

var withoutAction = texts("com.github.<$.headers.x-github-event>")

var githubAdapter = map[string]mapping{
	"branch_protection_rule":         {subject: at("rule.id"), time: at("rule.updated_at")},
	"check_run":                      {subject: at("check_run.id"), time: at("check_run.completed_at", "check_run.started_at")},
	"check_suite":                    {subject: at("check_suite.id"), time: at("check_suite.updated_at")},
	"code_scanning_alert":            {subject: at("alert.number")},
	"commit_comment":                 {source: texts("<$.body.comment.url>/<$.body.comment.commit_id>"), subject: at("comment.id"), time: at("comment.updated_at")},
	"content_reference":              {subject: at("content_reference.id")},
	"create":                         {typ: texts("com.github.create.<$.body.ref_type>"), subject: at("ref")},
	"custom_property":                {subject: at("definition.property_name")},
	"delete":                         {typ: texts("com.github.delete.<$.body.ref_type>"), subject: at("ref")},
	"dependabot_alert":               {subject: at("alert.id", "alert.number")},
	"deploy_key":                     {subject: at("key.id"), time: at("key.deleted_at", "key.created_at")},
	"deployment":                     {typ: withoutAction, subject: at("deployment.id"), time: at("deployment.updated_at")},
	"deployment_protection_rule":     {source: at("deployment.url"), subject: at("deployment.id")},
	"deployment_review":              {source: at("deployment.url"), subject: at("workflow_run.id")},
	"deployment_status":              {source: at("deployment.url"), typ: texts("com.github.deployment_status.<$.body.deployment_status.state>"), subject: at("deployment_status.url"), time: at("deployment_status.updated_at")},
	"discussion":                     {subject: at("discussion.id")},
	"discussion_comment":             {subject: at("discussion.id"), time: at("comment.updated_at")},
	"fork":                           {typ: withoutAction, subject: at("forkee.url"), time: at("forkee.created_at")},
	"github_app_authorization":       {source: at("sender.url"), typ: withoutAction},
	"gollum":                         {typ: withoutAction},
	"installation":                   {source: at("installation.account.url"), subject: at("installation.id"), time: at("installation.updated_at")},
	"installation_repositories":      {source: at("installation.account.url"), subject: at("installation.id"), time: at("installation.updated_at")},
	"installation_target":            {source: at("installation.account.url"), subject: at("installation.id")},
	"issue_comment":                  {source: at("issue.url"), subject: at("comment.id"), time: at("comment.updated_at")},
	"issues":                         {subject: at("issue.number"), time: at("issue.updated_at")},
	"label":                          {subject: at("label.name")},
	"marketplace_purchase":           {source: rewritten(at("sender.url"), withoutLastSegment), subject: at("marketplace_purchase.account.login"), time: at("effective_date")},
	"member":                         {subject: at("member.login")},
	"membership":                     {source: at("team.url"), typ: texts("com.github.membership.<$.body.scope>.<$.body.action>"), subject: at("member.login")},
	"merge_group":                    {subject: at("merge_group.head_ref")},
	"meta":                           {subject: at("hook_id"), time: at("hook.updated_at")},
	"milestone":                      {subject: at("milestone.number"), time: at("milestone.updated_at")},
	"org_block":                      {source: at("organization.url"), subject: at("blocked_user.login")},
	"organization":                   {source: at("organization.url"), subject: at("membership.user.login")},
	"package":                        {subject: at("package.id"), time: at("package.updated_at", "package.created_at")},
	"page_build":                     {typ: withoutAction, subject: at("build.url"), time: at("build.updated_at")},
	"project":                        {subject: at("project.id"), time: at("project.updated_at")},
	"project_card":                   {subject: at("project_card.id"), time: at("project_card.updated_at")},
	"project_column":                 {subject: at("project_column.id"), time: at("project_column.updated_at")},
	"projects_v2":                    {subject: at("projects_v2.id"), time: at("projects_v2.updated_at")},
	"projects_v2_item":               {subject: at("projects_v2_item.id"), time: at("projects_v2_item.updated_at")},
	"projects_v2_status_update":      {subject: at("projects_v2_status_update.id"), time: at("projects_v2_status_update.updated_at")},
	"public":                         {source: at("repository.owner.url"), typ: withoutAction, subject: at("repository.name"), time: at("repository.updated_at")},
	"pull_request":                   {subject: at("number"), time: at("pull_request.updated_at")},
	"pull_request_review":            {source: at("pull_request.url"), subject: at("review.id"), time: at("review.submitted_at")},
	"pull_request_review_comment":    {source: at("pull_request.url"), subject: at("comment.id"), time: at("pull_request.updated_at")},
	"pull_request_review_thread":     {source: at("pull_request.url"), subject: at("pull_request.id")},
	"push":                           {typ: withoutAction, subject: at("ref")},
	"registry_package":               {subject: at("registry_package.html_url"), time: at("registry_package.updated_at")},
	"release":                        {subject: at("release.id")},
	"repository":                     {source: at("repository.owner.url"), subject: at("repository.name"), time: at("repository.updated_at")},
	"repository_advisory":            {subject: at("repository_advisory.ghsa_id"), time: at("repository_advisory.updated_at")},
	"repository_dispatch":            {source: at("repository.owner.url")},
	"repository_import":              {source: at("repository.owner.url"), typ: withoutAction, subject: at("repository.name"), time: at("repository.updated_at")},
	"repository_ruleset":             {source: at("repository.owner.url"), subject: at("repository.name"), time: at("repository.updated_at")},
	"repository_vulnerability_alert": {subject: at("alert.id")},
	"secret_scanning_alert":          {subject: at("alert.number"), time: at("alert.updated_at", "alert.created_at")},
	"secret_scanning_alert_location": {subject: at("alert.number"), time: at("alert.updated_at", "alert.created_at")},
	"security_advisory":              {source: texts("github.com"), subject: at("security_advisory.ghsa_id"), time: at("security_advisory.updated_at")},
	"security_and_analysis":          {typ: withoutAction},
	"sponsorship":                    {subject: at("sponsorship.sponsor.login")},
	"star":                           {time: at("starred_at")},
	"status":                         {typ: withoutAction, subject: at("sha"), time: at("updated_at")},
	"team":                           {subject: at("team.id")},
	"team_add":                       {subject: at("team.id")},
	"workflow_dispatch":              {typ: withoutAction, subject: at("workflow")},
	"workflow_job":                   {subject: at("workflow_job.name")},
	"workflow_run":                   {subject: at("workflow.name")},
}

var gitlabAdapter = map[string]mapping{
	"push":     {source: at("repository.homepage"), subject: at("checkout_sha")},
	"tag_push": {source: at("repository.homepage"), subject: at("ref")},
	"issue": {
		source: at("repository.homepage"), typ: texts("com.gitlab.issue.<$.body.object_attributes.state>"), subject: at("object_attributes.iid"),
	},
	"note": {
		source:  append(at("commit.url"), rewritten(at("object_attributes.url"), withoutFragment)...),
		typ:     rewritten(texts("com.gitlab.note.<$.body.object_attributes.noteable_type>"), noteKind),
		subject: at("object_attributes.id"), time: at("object_attributes.created_at"),
	},
	"merge_request": {
		source: at("repository.homepage"), typ: texts("com.gitlab.merge_request.<$.body.object_attributes.action>"),
		subject: at("object_attributes.iid"), time: at("object_attributes.created_at"),
	},
	"wiki_page": {typ: texts("com.gitlab.wiki_page.<$.body.object_attributes.action>"), subject: at("object_attributes.slug")},
	"pipeline":  {typ: texts("com.gitlab.pipeline.<$.body.object_attributes.status>"), subject: at("object_attributes.id")},
	// The adapter says job, and GitLab's payloads say build.
	"build": {source: at("repository.homepage"), typ: texts("com.gitlab.job.<$.body.build_status>", "com.gitlab.job"), subject: at("build_id")},
}

func withoutLastSegment(url string) string { return url[:max(strings.LastIndexByte(url, '/'), 0)] }

func withoutFragment(url string) string {
	before, _, _ := strings.Cut(url, "#")
	return before
}

func noteKind(target string) string {
	return strings.ToLower(strings.Replace(target, "MergeRequest", "merge_request", 1))
}
