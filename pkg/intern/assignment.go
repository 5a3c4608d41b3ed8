package intern

import (
	"reflect"

	"k8s.io/utils/lru"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

// recentAssignments is by resource version. Its size is how far an informer may lag, and still share.
var recentAssignments = lru.New(1024)

// OfferAssignment lets SharedAssignment return an assignment, which nobody may modify afterwards.
func OfferAssignment(a *v1alpha1.NodeAssignment) { recentAssignments.Add(a.ResourceVersion, a) }

// SharedAssignment returns a recently offered assignment that equals a, or else a copy with interned strings.
// Nobody may modify the result. It leaves a as it is, since that may be an earlier result.
func SharedAssignment(a *v1alpha1.NodeAssignment) *v1alpha1.NodeAssignment {
	if offered, ok := recentAssignments.Get(a.ResourceVersion); ok && reflect.DeepEqual(offered, a) {
		return offered.(*v1alpha1.NodeAssignment)
	}
	a = a.DeepCopy()
	Assignment(a)
	return a
}

// Assignment interns, in place, the strings that the assignments of a profile have in common. It shares no
// slice or map, so the assignment may still be modified.
func Assignment(a *v1alpha1.NodeAssignment) {
	spec, host := &a.Spec, &a.Spec.Host
	replace(&spec.ProfileName, &spec.Registry.CABundle, &spec.Registry.Proxy)
	replace(&spec.ProfileUID)
	replace(&spec.Intent)
	replace(&spec.RestartSlot)
	replace(&spec.ContainerdRestart)
	replace(&a.Status.Phase)
	replace(&host.InstallRoot, &host.ContainerdConfig, &host.ContainerdSocket, &host.ContainerdUnit)
	for i := range spec.Inventory.JDKs {
		jdk := &spec.Inventory.JDKs[i]
		replace(&jdk.Distribution, &jdk.Source.Image, &jdk.Source.JavaHome)
	}
	for i := range spec.Inventory.Launchers {
		launcher := &spec.Inventory.Launchers[i]
		replace(&launcher.Name, &launcher.Source.Image, &launcher.Source.Path)
	}
	for i := range a.Status.Installed {
		root := &a.Status.Installed[i]
		replace(&root.Digest, &root.ManifestDigest)
	}
}

func replace[S ~string](fields ...*S) {
	for _, field := range fields {
		*field = String(*field)
	}
}
