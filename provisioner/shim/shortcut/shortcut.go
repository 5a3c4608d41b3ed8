// Package shortcut hands "runc start" to runc before the Go runtime has started.
//
// The shim has nothing to do for that call, and starting the runtime only to
// exec is a third of what the shim would add to a container's start. So on
// linux/amd64 the program can be linked with an entry point of its own, which
// execs the runc that Remember last named. Whenever it cannot, and in a program
// that is linked without it, the call takes the ordinary way to the same runc.
package shortcut

import (
	"os"

	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/layout"
)

// LinkerFlag returns the flag that gives the shim its entry point, or nothing
// for a platform that has none.
func LinkerFlag(goos, goarch string) string {
	if goos == "linux" && goarch == "amd64" {
		return "-E=brewlet_shortcut"
	}
	return ""
}

// Remember names the runc that is about to create a container as the one to
// start it. A failure is not reported: with no link, start finds runc itself.
func Remember(l layout.Layout, runc string) {
	if known, _ := os.Readlink(l.RuncLink()); known == runc {
		return
	}
	_ = os.Remove(l.RuncLink())
	_ = os.Mkdir(l.State(), 0o700)
	_ = os.Symlink(runc, l.RuncLink())
}
