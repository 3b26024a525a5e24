// Package docs checks the manual's links.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("..")

	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// pages returns the Markdown files at the top of the repository and anywhere under docs.
func pages(t *testing.T) []string {
	found, err := fs.Glob(repository, "*.md")
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			found = append(found, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// prose returns a page without its fenced blocks.
func prose(t *testing.T, page string) string {
	text, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedBlock.ReplaceAllString(strings.ReplaceAll(string(text), "\r", ""), "")
}

// A target is where a relative link leads. Its file is a path from the top of the repository.
type target struct{ file, anchor string }

func targets(t *testing.T, page string) (all []target) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		switch file, anchor, _ := strings.Cut(match[1], "#"); {
		case file == "":
			all = append(all, target{page, anchor})
		case !strings.Contains(file, "://"):
			all = append(all, target{path.Join(path.Dir(page), file), anchor})
		}
	}
	return all
}

// anchors returns those that GitHub makes of a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	earlier := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if n := earlier[anchor]; n > 0 {
			all = append(all, anchor+"-"+strconv.Itoa(n))
		} else {
			all = append(all, anchor)
		}
		earlier[anchor]++
	}
	return all
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, to := range targets(t, page) {
			if _, err := fs.Stat(repository, to.file); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if to.anchor != "" && !slices.Contains(anchors(t, to.file), to.anchor) {
				t.Errorf("%s links to %s#%s, and there is no such heading", page, to.file, to.anchor)
			}
		}
	}
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	linked := targets(t, "README.md")
	for _, page := range pages(t) {
		if page != "README.md" && !slices.ContainsFunc(linked, func(to target) bool { return to.file == page }) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
