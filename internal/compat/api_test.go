package compat

import (
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAPI(t *testing.T) {
	var facts []string
	for path, p := range ours() {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); isPublic(path) && object.Exported() {
				for _, fact := range describe(object) {
					if strings.Contains(fact, "internal/") {
						t.Errorf("%s shows a type that users cannot name: %s", path, fact)
					}
					facts = append(facts, path+": "+fact)
				}
			}
		}
	}
	hold(t, "api.txt", facts)
}

var (
	// The names of parameters and results are no part of a promise.
	parameterName = regexp.MustCompile(`([(,] ?)(?:[a-z_]\w*) ([^\s,)])`)
	soleResult    = regexp.MustCompile(`\) \(([^,()]+)\)$`)
	// A struct of settings may gain a field of any type.
	settings = regexp.MustCompile(`(Options|Rules|Limits|Outage|Simulator)$`)
)

func show(t types.Type) string {
	text := types.TypeString(t, func(p *types.Package) string { return within(p.Path()) })
	return soleResult.ReplaceAllString(parameterName.ReplaceAllString(text, "$1$2"), ") $1")
}

func describe(object types.Object) []string {
	name := object.Name()
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, show(o.Type()), o.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, show(o.Type()))}
	case *types.Func:
		return []string{"func " + name + strings.TrimPrefix(show(o.Type()), "func")}
	}
	t := object.Type()
	header := "type " + show(t)[strings.Index(show(t), "."+name)+1:]
	fields, isStruct := t.Underlying().(*types.Struct)
	facts := []string{header + " struct"}
	if !isStruct { // an interface is one fact, since a new method would break those who implement it
		facts = []string{header + " " + show(t.Underlying())}
	} else {
		for field := range fields.Fields() {
			if field.Exported() {
				facts = append(facts, fmt.Sprintf("field %s.%s %s", name, field.Name(), show(field.Type())))
			}
		}
		if types.Comparable(t) && !hasPointerMethodsOnly(t) && !settings.MatchString(name) {
			facts = append(facts, header+" is comparable")
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		m, receiver := method.Obj(), name
		if types.NewMethodSet(t).Lookup(m.Pkg(), m.Name()) == nil {
			receiver = "(*" + name + ")"
		}
		if m.Exported() {
			facts = append(facts, "method "+receiver+"."+m.Name()+strings.TrimPrefix(show(method.Type()), "func"))
		}
	}
	return facts
}

// hasPointerMethodsOnly marks a type that is used through a pointer, and so is never compared.
func hasPointerMethodsOnly(t types.Type) bool {
	return types.NewMethodSet(t).Len() == 0 && types.NewMethodSet(types.NewPointer(t)).Len() > 0
}

func TestEachPublicPackageHasAnOverviewAndAnExample(t *testing.T) {
	for path, p := range ours() {
		var overview, tests string
		for _, file := range p.Syntax {
			overview += file.Doc.Text()
		}
		for _, name := range must(filepath.Glob(filepath.Join(p.Dir, "*_test.go"))) {
			tests += string(must(os.ReadFile(name)))
		}
		if isPublic(path) && (!strings.Contains(overview, "\n\n") || !strings.Contains(tests, "// Output:")) {
			t.Errorf("%s needs an overview of more than one paragraph, and an example that go test runs", path)
		}
	}
}
