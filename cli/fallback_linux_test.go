package cli_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The limit is set inside a user namespace of the test's own, so the machine's is untouched.
func TestMachineThatForbidsNamespaces(t *testing.T) {
	const remedy = "sudo sysctl -w "
	for _, tc := range []struct {
		args string
		code int
		want []string
	}{
		{"doctor", 0, []string{"no   lab", remedy, "no   partition", "yes  kill"}},
		{"run --servers --time-limit 1", 0, []string{"uses kill in place of partition", "valid  memory~register~kill"}},
		{"run --servers --nemesis partition", 254, []string{"links cannot be cut", remedy}},
	} {
		cmd := exec.Command("sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces || exit 99; exec faultline "+tc.args)
		cmd.Dir = t.TempDir()
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if code := codeOf(err); code == -1 || code == 99 {
			t.Skipf("this needs user namespaces; faultline doctor says how to allow them (%v)", err)
		} else if code != tc.code {
			t.Errorf("%s: exit %d\n%s", tc.args, code, out)
		}
		for _, want := range tc.want {
			if !strings.Contains(string(out), want) {
				t.Errorf("%s: no %q in\n%s", tc.args, want, out)
			}
		}
	}
}
