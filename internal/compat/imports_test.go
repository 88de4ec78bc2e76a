package compat

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// importRules reads the table in docs/architecture.md: for each pattern of packages, what they may import,
// and the plain words of that cell.
func importRules() map[string][]string {
	rules, quoted, word := map[string][]string{}, regexp.MustCompile("`([^`]+)`"), regexp.MustCompile(`\w+`)
	names := func(cell string) (found []string) {
		for _, match := range quoted.FindAllStringSubmatch(cell, -1) {
			found = append(found, match[1])
		}
		return found
	}
	for line := range strings.Lines(string(must(os.ReadFile(root + "/docs/architecture.md")))) {
		if cells := strings.Split(line, "|"); len(cells) == 5 {
			for _, name := range names(cells[1]) {
				rules[name] = append(names(cells[3]), word.FindAllString(strings.ToLower(quoted.ReplaceAllString(cells[3], "")), -1)...)
			}
		}
	}
	return rules
}

// short is a package's name in that table. Its own internal folders count as itself.
func short(name string) string {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "internal/"), "/internal/")
	return name
}

func TestImportRules(t *testing.T) {
	rules := importRules()
	rule := func(name string) ([]string, bool) {
		for pattern, allowed := range rules {
			if must(path.Match(pattern, short(name))) {
				return allowed, true
			}
		}
		return nil, false
	}
	for name, p := range ours() {
		allowed, listed := rule(name)
		if !listed {
			t.Errorf("docs/architecture.md has no row for %s", name)
			continue
		}
		for imported := range p.Imports {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			imported = within(imported)
			theirs, _ := rule(imported)
			isHelper := slices.Contains(theirs, "helper")
			switch {
			case short(imported) == short(name), slices.ContainsFunc(allowed, func(a string) bool { return must(path.Match(a, short(imported))) }):
			case slices.Contains(allowed, "public") && isPublic(imported):
			case isHelper && !slices.Contains(allowed, "helper") && !slices.Contains(allowed, "alone"):
			default:
				t.Errorf("%s imports %s, which its row in docs/architecture.md does not allow", name, imported)
			}
		}
	}
}

func TestTheCheckersLinkNoDatabase(t *testing.T) {
	out := must(exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"/check/linear", module+"/check/isolation").Output())
	linked := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	want := []string{
		"github.com/KimMachineGun/automemlimit", "github.com/dustin/go-humanize", "github.com/pbnjay/memory", module, "golang.org/x/sync", "golang.org/x/text",
	}
	if !slices.Equal(linked, want) {
		t.Errorf("the checkers link the modules %v, want %v", linked, want)
	}
}

func TestGoInstallTakesTheModule(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b`).Find(must(os.ReadFile(root + "/go.mod"))); found != nil {
		t.Errorf("go install refuses a go.mod with %s", found)
	}
}
