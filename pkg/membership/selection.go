// Package membership decides which profile selects a node, what keeps a node from being claimed,
// and whether two assignments are one host. It is pure.
package membership

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

// KarpenterPoolKey is the label with which Karpenter names a node's NodePool.
const KarpenterPoolKey = "karpenter.sh/nodepool"

var (
	// providerPoolKeys are tried for a selector that has no key.
	providerPoolKeys = []string{
		"cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "agentpool", "eks.amazonaws.com/nodegroup", KarpenterPoolKey,
	}
	controlPlaneKeys = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
	scaleInTaintKeys = []string{KarpenterDisruptedKey, "ToBeDeletedByClusterAutoscaler"}
)

// IsCatchAll reports whether a profile takes the nodes that no other profile selects.
func IsCatchAll(profile *v1alpha1.NodeProfile) bool { return len(profile.Spec.NodePool.Names) == 0 }

// PoolKeys returns the node labels that a selector's names are matched on.
func PoolKeys(pool v1alpha1.NodePoolSelector) []string {
	if pool.Key == "" {
		return providerPoolKeys
	}
	return []string{pool.Key}
}

// SharedPool returns the index of the first of a's names that b reserves too, or -1.
func SharedPool(a, b v1alpha1.NodePoolSelector) int {
	if !slices.ContainsFunc(PoolKeys(a), func(key string) bool { return slices.Contains(PoolKeys(b), key) }) {
		return -1
	}
	return slices.IndexFunc(a.Names, func(name string) bool { return slices.Contains(b.Names, name) })
}

// Selection says which profile is to own a node.
type Selection struct {
	// Profile is nil if no profile selects the node.
	Profile *v1alpha1.NodeProfile
	// Overlapping names the other profiles that select the node, through other keys.
	Overlapping []string
}

// Select picks the profile for a node. Among named profiles that all select it, the one with the
// UID owner keeps it, and otherwise the oldest gets it.
func Select(node *corev1.Node, profiles []*v1alpha1.NodeProfile, owner types.UID) Selection {
	var named, catchAll []*v1alpha1.NodeProfile
	for _, profile := range profiles {
		if !eligible(node, profile) {
			continue
		}
		if IsCatchAll(profile) {
			catchAll = append(catchAll, profile)
		} else if inPool(node, profile.Spec.NodePool) {
			named = append(named, profile)
		}
	}
	candidates := named
	if len(candidates) == 0 {
		candidates = catchAll
	}
	if len(candidates) == 0 {
		return Selection{}
	}
	slices.SortFunc(candidates, func(a, b *v1alpha1.NodeProfile) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	ownerIndex := slices.IndexFunc(candidates, func(p *v1alpha1.NodeProfile) bool { return p.UID == owner })
	winner := candidates[max(0, ownerIndex)]
	if ScalingIn(node, winner) {
		return Selection{} // no other profile may take a node that is about to be removed
	}
	selection := Selection{Profile: winner}
	for _, candidate := range candidates {
		if candidate != winner {
			selection.Overlapping = append(selection.Overlapping, candidate.Name)
		}
	}
	return selection
}

func eligible(node *corev1.Node, profile *v1alpha1.NodeProfile) bool {
	has := func(key string) bool {
		_, ok := node.Labels[key]
		return ok
	}
	return profile.DeletionTimestamp == nil &&
		cmp.Or(node.Labels[corev1.LabelOSStable], node.Status.NodeInfo.OperatingSystem, "linux") == "linux" &&
		!has(v1alpha1.LabelRetire) &&
		(profile.Spec.NodePool.IncludeControlPlane || !slices.ContainsFunc(controlPlaneKeys, has))
}

func inPool(node *corev1.Node, pool v1alpha1.NodePoolSelector) bool {
	return slices.ContainsFunc(PoolKeys(pool), func(key string) bool { return slices.Contains(pool.Names, intern.NodeLabel(node, key)) })
}

// ScalingIn reports whether an autoscaler has marked a node for removal, and the profile cleans such nodes.
func ScalingIn(node *corev1.Node, profile *v1alpha1.NodeProfile) bool {
	return profile.Spec.Retirement.CleanupOnScaleIn && markedForRemoval(node)
}

func markedForRemoval(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(scaleInTaintKeys, taint.Key) })
}
