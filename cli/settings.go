package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var (
	secretName = regexp.MustCompile(`(?i)pass|secret|token|credential|(api|access|private)-?key`)
	// A password can stand in scheme://user:password@host or user:password@tcp(host), and as a setting.
	passwordOfUser  = regexp.MustCompile(`(?s)^(\w+://[^:/]*|[^:]*):(?:[^/].*|/[^/].*|/)?@`)
	passwordSetting = regexp.MustCompile(`(?i)(^|[\s?&])[\w.-]*(pass|secret|token)\w*\s*=\s*('(\\.|[^'])*'|(\\.|[^\s&])*)&?`)
)

// redact takes the passwords out of a value. It leaves no mark, so that a command with the result
// still works once the password is in the environment.
func redact(value string) string {
	// Settings go first, since one that holds an @ would make the host look like part of a password.
	if passwordSetting.MatchString(value) {
		value = strings.TrimRight(passwordSetting.ReplaceAllString(value, "$1"), " ?&")
	}
	return passwordOfUser.ReplaceAllString(value, "$1@")
}

// describe returns every flag's value, and the command that would run this test again. Both are
// kept with the run, so the value of a flag that is named like a secret is left out, and so is a
// password within a value.
func (r *runFlags) describe() (settings map[string]string, command []string) {
	settings = map[string]string{"system": r.system.Name}
	command = []string{filepath.Base(os.Args[0]), "run", cmp.Or(r.system.file, r.system.Name)}
	r.flags.VisitAll(func(f *pflag.Flag) {
		values, isBool := []string{f.Value.String()}, f.Value.Type() == "bool"
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = slices.Clone(list.GetSlice())
		}
		for i := range values {
			if values[i] = redact(values[i]); secretName.MatchString(f.Name) && !isBool && !strings.HasSuffix(f.Name, "-file") {
				values[i] = "***"
			}
		}
		value := strings.Join(values, ",")
		switch settings[f.Name] = value; {
		case !f.Changed:
		case isBool && value == "true":
			command = append(command, "--"+f.Name)
		case f.NoOptDefVal != "":
			command = append(command, "--"+f.Name+"="+value)
		case f.Value.Type() == "stringArray": // given once for each value
			for _, value := range values {
				command = append(command, "--"+f.Name, value)
			}
		default:
			command = append(command, "--"+f.Name, value)
		}
	})
	return settings, command
}
