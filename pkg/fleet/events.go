package fleet

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

// OnHostChange calls notify for every Node UID, and then whenever its Facts may have changed. It
// ignores heartbeats and the status of profiles.
func (c *Cache) OnHostChange(notify func(types.UID)) {
	c.onHostObjectChange(notify)
	c.OnProfileSpecChange(func() {
		for _, uid := range c.hosts() {
			notify(uid)
		}
	})
}

// onHostObjectChange is OnHostChange without the profiles.
func (c *Cache) onHostObjectChange(notify func(types.UID)) {
	notifySharing := func(host v1alpha1.HostIdentity) {
		notify(host.NodeUID)
		for _, node := range c.NodesSharing(host) {
			notify(node.UID)
		}
	}
	c.nodes.OnChange(onlyHeartbeat, func(node *corev1.Node) {
		notify(node.UID)
		for _, other := range c.assignmentsSharing(membership.IdentityOf(node)) {
			if other.Status.Phase == v1alpha1.AssignmentDetached { // The node may be the twin of one that reclaims it.
				notifySharing(other.Spec.HostIdentity)
			}
		}
	})
	c.assignments.OnChange(nil, func(a *v1alpha1.NodeAssignment) {
		notifySharing(a.Spec.HostIdentity)
		if a.Spec.Reclaim.NodeUID != "" || a.Spec.Held { // It may end a detached assignment.
			for _, other := range c.assignmentsSharing(a.Spec.HostIdentity) {
				notify(other.Spec.NodeUID)
			}
		}
	})
	c.evidence.OnChange(nil, func(e *v1alpha1.NodeRetirementEvidence) { notifySharing(e.RecordedHost()) })
	c.provisioners.OnChange(sameNode, func(pod *provisionerPod) {
		if node := c.Node(pod.nodeName); node != nil {
			notify(node.UID)
		}
		for _, assignment := range c.AssignmentsNamed(pod.nodeName) {
			notify(assignment.Spec.NodeUID)
		}
	})
}

// OnProfileChange calls notify with the name of each profile that exists, changes or is deleted.
func (c *Cache) OnProfileChange(notify func(name string)) {
	c.profiles.OnChange(nil, func(profile *v1alpha1.NodeProfile) { notify(profile.Name) })
}

// OnProfileSpecChange calls notify when any profile is created, edited or deleted.
func (c *Cache) OnProfileSpecChange(notify func()) {
	c.profiles.OnChange(onlyStatus, func(*v1alpha1.NodeProfile) { notify() })
}

// OnEvidenceChange calls notify when unresolved evidence, or the assignment that it names, changes.
func (c *Cache) OnEvidenceChange(notify func(name string)) {
	unresolved := func(evidence *v1alpha1.NodeRetirementEvidence) {
		if evidence.Status.Phase != v1alpha1.EvidenceResolved {
			notify(evidence.Name)
		}
	}
	c.evidence.OnChange(nil, unresolved)
	c.assignments.OnChange(nil, func(assignment *v1alpha1.NodeAssignment) {
		for _, evidence := range c.evidence.Where(byNodeUID, assignment.Name) {
			unresolved(evidence)
		}
	})
}

// OnAssignmentChange calls notify with each assignment that exists, changes or is deleted.
func (c *Cache) OnAssignmentChange(notify func(*v1alpha1.NodeAssignment)) {
	c.assignments.OnChange(nil, notify)
}

// OnAssignmentUpdate calls notify with the old and new assignment at each update.
func (c *Cache) OnAssignmentUpdate(notify func(before, after *v1alpha1.NodeAssignment)) {
	c.assignments.handle(cache.TypedResourceEventHandlerFuncs[*v1alpha1.NodeAssignment]{UpdateFunc: notify})
}

// hosts returns the UID of each Node and of each assignment, once. The Nodes come by name, so that a pool
// is claimed in the order in which it gets its restart slots.
func (c *Cache) hosts() []types.UID {
	nodes := c.nodes.List()
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	withoutNode := sets.New(c.assignments.GetStore().ListKeys()...)
	var uids []types.UID
	for _, node := range nodes {
		uids = append(uids, node.UID)
		withoutNode.Delete(string(node.UID))
	}
	for name := range withoutNode {
		uids = append(uids, types.UID(name))
	}
	return uids
}

// onlyStatus reports whether only a profile's status or metadata changed. Deletion raises the generation.
func onlyStatus(a, b *v1alpha1.NodeProfile) bool {
	return a != nil && b != nil && a.UID == b.UID && a.Generation == b.Generation
}

func sameNode(a, b *provisionerPod) bool { return a.UID == b.UID && a.nodeName == b.nodeName }
