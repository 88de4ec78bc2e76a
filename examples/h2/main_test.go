package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"h2-test": main}) }

func TestH2(t *testing.T) {
	_, noJar := os.Stat(jar)
	if _, noJava := exec.LookPath("java"); noJar != nil || noJava != nil {
		t.Skip("H2 is not installed; run sudo apt-get install libh2-java default-jre-headless")
	}
	for expected, want := range map[string]string{
		"read-committed": "\nvalid  h2~append: satisfies read-committed",
		"serializable":   "\ninvalid  h2~append: violates serializable",
	} {
		out, _ := exec.Command("h2-test", "run", "--store", t.TempDir(), "--nemesis", "none", "--time-limit", "8", "--key-count", "3",
			"--isolation", "read-committed", "--expected-consistency-model", expected).CombinedOutput()
		if !strings.Contains(string(out), want) {
			t.Errorf("want %q, got\n%s", want, out)
		}
	}
}
