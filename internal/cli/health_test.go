package cli

import (
	"os"
	"regexp"
	"testing"
)

func TestTheHealthCheckExampleNamesTheBinaryInTheImage(t *testing.T) {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	folder := regexp.MustCompile(`COPY .* /out/eventbus (\S+/)`).FindSubmatch(dockerfile)
	if folder == nil {
		t.Fatal("the Dockerfile copies the binary to no folder")
	}
	offline(t).ok("health", "--help").says(`HEALTHCHECK CMD ["` + string(folder[1]) + `eventbus", "health"]`)
}
