package shortcut_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brewlet-apiserver/brewlet-apiserver/hack/tools"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/layout"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/shim/shimtest"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/shim/shortcut"
)

// node has the shim as it ships. Its catalog names one runc and its link
// another, so the one that runs shows which way a call took.
type node struct {
	layout.Layout
	t                  *testing.T
	catalogued, linked string
}

func newNode(t *testing.T) *node {
	n := &node{t: t, Layout: layout.New("/", filepath.Join(t.TempDir(), "an install root"))}
	box, err := tools.Open(io.Discard)
	require.NoError(t, err)
	_, err = box.Build(t.Context(), filepath.Dir(n.Shim()), "cmd/brewlet-shim")
	require.NoError(t, err)
	n.catalogued, n.linked = n.runc("catalogued"), n.runc("linked")
	require.NoError(t, n.WriteCatalog(layout.Catalog{Runc: n.catalogued}))
	shortcut.Remember(n.Layout, n.linked)
	return n
}

// runc writes a program that prints its path, its arguments and a variable, and exits with 7.
func (n *node) runc(name string) string {
	path := filepath.Join(n.t.TempDir(), name)
	shimtest.WriteFile(n.t, path, "#!/bin/sh\nprintf '%s\\n' \"$0\" \"$@\" \"$LAST\"; exit 7\n")
	require.NoError(n.t, os.Chmod(path, 0o755))
	return path
}

// call runs the shim under a name, and returns the runc that got the call unchanged.
func (n *node) call(name string, args ...string) string {
	n.t.Helper()
	command := exec.CommandContext(n.t.Context(), n.Shim(), args...)
	command.Args[0], command.Dir, command.Env = name, filepath.Dir(n.Shim()), []string{"FIRST=1", "LAST=end"}
	out, err := command.CombinedOutput()
	require.EqualError(n.t, err, "exit status 7", "%s", out)
	lines := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	require.Equal(n.t, append(args, "end"), lines[1:])
	return lines[0]
}

func TestOnlyStartTakesTheShortcut(t *testing.T) {
	n := newNode(t)
	require.Equal(t, n.linked, n.call(n.Shim(), "start", "c1"))
	require.Equal(t, n.linked, n.call(n.Shim(), "--root", "/r", "--log", "/a b", "--systemd-cgroup", "start", "c1"))
	for _, args := range [][]string{{}, {"start"}, {"kill", "start"}, {"star", "c1"}, {"started", "c1"}, {"", "c1"}, {"--root", "start", "state", "c1"}} {
		require.Equal(t, n.catalogued, n.call(n.Shim(), args...), "%q", args)
	}
}

func TestStartGoesToTheRuncOfTheLatestCreate(t *testing.T) {
	n := newNode(t)
	bundle := t.TempDir()
	shimtest.WriteFile(t, filepath.Join(bundle, "config.json"), `{"process": {"args": ["/pause"]}}`)
	require.Equal(t, n.catalogued, n.call(n.Shim(), "create", "--bundle", bundle, "c1"))
	require.NoError(t, n.WriteCatalog(layout.Catalog{Runc: n.runc("later")}))
	require.Equal(t, n.catalogued, n.call(n.Shim(), "start", "c1"))
}

func TestStartTakesTheOrdinaryWayWhenTheShortcutLeadsNowhere(t *testing.T) {
	for name, damage := range map[string]func(*node) error{
		"no link":                  func(n *node) error { return os.RemoveAll(n.State()) },
		"a dangling link":          func(n *node) error { return os.Remove(n.linked) },
		"a link to no program":     func(n *node) error { return os.Chmod(n.linked, 0o644) },
		"a program in its place":   func(n *node) error { return os.Rename(n.linked, n.RuncLink()) },
		"the longest of all links": func(n *node) error { shortcut.Remember(n.Layout, strings.Repeat("x", 4095)); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			require.NoError(t, damage(n))
			require.Equal(t, n.catalogued, n.call(n.Shim(), "start", "c1"))
		})
	}
}

func TestANameThatIsRelativeOrTooLongTakesTheOrdinaryWay(t *testing.T) {
	n := newNode(t)
	padded := func(length int) string { return strings.Repeat("/", length-len(n.Shim())) + n.Shim() }
	for _, name := range []string{"", layout.ShimName, "./" + layout.ShimName, padded(4096), padded(100_000)} {
		require.Equal(t, n.catalogued, n.call(name, "start", "c1"), "%.40q", name)
	}
	require.Equal(t, n.linked, n.call(padded(4000), "start", "c1"))
}
