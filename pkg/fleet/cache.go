// Package fleet caches nodes, profiles and assignments. From them it derives the CapabilityViews,
// the pool of each profile, and the offers that admission checks.
package fleet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/generated/clientset/versioned"
	nodeinformers "github.com/brewlet-apiserver/brewlet-apiserver/pkg/generated/informers/externalversions/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

const (
	byNodeUID    = "nodeUID"
	byNodeName   = "nodeName"
	byIdentifier = "identifier"
)

// ProvisionerSelector selects the pods, and the DaemonSets, of every profile's provisioner.
const ProvisionerSelector = v1alpha1.LabelWorker

// Cache holds trimmed copies of the objects that controllers read. Callers must not modify them. The labels of
// its Nodes, and so of their views, are those of intern.NodeLabels.
type Cache struct {
	rules        membership.IdentityRules
	nodes        Store[*corev1.Node]
	provisioners Store[*provisionerPod]
	profiles     Store[*v1alpha1.NodeProfile]
	assignments  Store[*v1alpha1.NodeAssignment]
	evidence     Store[*v1alpha1.NodeRetirementEvidence]
	Upcoming     Store[*v1alpha1.UpcomingNode]
}

// NewCache returns a cache that is empty until it is started. Provisioner pods run in namespace.
func NewCache(kube kubernetes.Interface, api versioned.Interface, namespace string, rules membership.IdentityRules) (*Cache, error) {
	c := &Cache{
		rules: rules,
		nodes: Store[*corev1.Node]{coreinformers.NewTypedNodeInformer(kube, 0, coreinformers.NodeIndexers{
			byNodeUID:    func(n *corev1.Node) ([]string, error) { return []string{string(n.UID)}, nil },
			byIdentifier: func(n *corev1.Node) ([]string, error) { return keys(rules, membership.IdentityOf(n)), nil },
		})},
		provisioners: newProvisionerStore(kube, namespace),
		profiles:     Store[*v1alpha1.NodeProfile]{nodeinformers.NewTypedNodeProfileInformer(api, 0, nil)},
		assignments: Store[*v1alpha1.NodeAssignment]{nodeinformers.NewTypedNodeAssignmentInformer(api, 0,
			nodeinformers.NodeAssignmentIndexers{
				byNodeName:   func(a *v1alpha1.NodeAssignment) ([]string, error) { return []string{a.Spec.NodeName}, nil },
				byIdentifier: func(a *v1alpha1.NodeAssignment) ([]string, error) { return keys(rules, a.Spec.HostIdentity), nil },
			})},
		evidence: Store[*v1alpha1.NodeRetirementEvidence]{nodeinformers.NewTypedNodeRetirementEvidenceInformer(api, 0,
			nodeinformers.NodeRetirementEvidenceIndexers{
				byNodeUID: func(e *v1alpha1.NodeRetirementEvidence) ([]string, error) {
					return []string{string(e.Spec.NodeUID)}, nil
				},
				byIdentifier: func(e *v1alpha1.NodeRetirementEvidence) ([]string, error) {
					return keys(rules, e.RecordedHost()), nil
				},
			})},
		Upcoming: Store[*v1alpha1.UpcomingNode]{nodeinformers.NewTypedUpcomingNodeInformer(api, 0, nodeinformers.UpcomingNodeIndexers{
			byNodeName: func(u *v1alpha1.UpcomingNode) ([]string, error) { return []string{u.Spec.NodeName}, nil },
			byIdentifier: func(u *v1alpha1.UpcomingNode) ([]string, error) {
				return keys(rules, v1alpha1.HostIdentity{ProviderID: u.Spec.ProviderID}), nil
			},
		})},
	}
	for _, informer := range c.informers() {
		if err := informer.SetTransform(c.transform); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func keys(rules membership.IdentityRules, host v1alpha1.HostIdentity) []string {
	var keys []string
	for _, id := range rules.Identifiers(host) {
		keys = append(keys, id.String())
	}
	return keys
}

func (c *Cache) informers() []cache.SharedIndexInformer {
	return []cache.SharedIndexInformer{c.nodes, c.provisioners, c.profiles, c.assignments, c.evidence, c.Upcoming}
}

// Rules returns the identity rules that the cache is indexed by.
func (c *Cache) Rules() membership.IdentityRules { return c.rules }

// Facts returns what is cached about one Node UID.
func (c *Cache) Facts(uid types.UID) membership.Facts {
	f := membership.Facts{
		UID:        uid,
		Assignment: c.Assignment(uid),
		Profiles:   c.Profiles(),
		Evidence:   c.EvidenceFor(uid),
	}
	if f.Node = c.NodeWithUID(uid); f.Node != nil {
		identifiers := keys(c.rules, membership.IdentityOf(f.Node))
		f.Provisioners = c.provisionersOn(f.Node.Name)
		f.Related = c.assignments.Where(byIdentifier, identifiers...)
		f.Evidence = append(f.Evidence, c.evidence.Where(byIdentifier, identifiers...)...)
		for _, related := range f.Related {
			if related.Status.Phase == v1alpha1.AssignmentDetached {
				f.Twins = c.nodes.Where(byIdentifier, slices.Concat(identifiers, keys(c.rules, related.Spec.HostIdentity))...)
			}
		}
	} else if f.Assignment != nil {
		f.Provisioners = c.provisionersOn(f.Assignment.Spec.NodeName)
		f.Successor = c.Node(f.Assignment.Spec.NodeName)
		f.Related, f.Twins = c.assignmentsSharing(f.Assignment.Spec.HostIdentity), c.NodesSharing(f.Assignment.Spec.HostIdentity)
	}
	return f
}

// Node returns the Node with a name, or nil.
func (c *Cache) Node(name string) *corev1.Node { return c.nodes.Get(name) }

// NodeWithUID returns the Node with a UID, or nil.
func (c *Cache) NodeWithUID(uid types.UID) *corev1.Node {
	if nodes := c.nodes.Where(byNodeUID, string(uid)); len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}

// NodesSharing returns the Nodes that share an identifier with a host.
func (c *Cache) NodesSharing(host v1alpha1.HostIdentity) []*corev1.Node {
	return c.nodes.Where(byIdentifier, keys(c.rules, host)...)
}

func (c *Cache) assignmentsSharing(host v1alpha1.HostIdentity) []*v1alpha1.NodeAssignment {
	return c.assignments.Where(byIdentifier, keys(c.rules, host)...)
}

// AssignmentsNamed returns the assignments of every Node that has had a name.
func (c *Cache) AssignmentsNamed(nodeName string) []*v1alpha1.NodeAssignment {
	return c.assignments.Where(byNodeName, nodeName)
}

// PlacesProvisionersOf reports whether any Node has the placement label of a profile.
func (c *Cache) PlacesProvisionersOf(profile types.UID) bool {
	return slices.ContainsFunc(c.nodes.List(), func(node *corev1.Node) bool { return membership.ClaimOn(node).Provisioner == profile })
}

// Profile returns the profile with a name, or nil.
func (c *Cache) Profile(name string) *v1alpha1.NodeProfile { return c.profiles.Get(name) }

// Profiles returns every profile, in no order.
func (c *Cache) Profiles() []*v1alpha1.NodeProfile { return c.profiles.List() }

// Assignment returns the assignment of a Node UID, or nil.
func (c *Cache) Assignment(uid types.UID) *v1alpha1.NodeAssignment {
	return c.assignments.Get(string(uid))
}

// Evidence returns the evidence with a name, or nil. It has only its identity and its phase.
func (c *Cache) Evidence(name string) *v1alpha1.NodeRetirementEvidence { return c.evidence.Get(name) }

// EvidenceFor returns the evidence that names a Node UID.
func (c *Cache) EvidenceFor(uid types.UID) []*v1alpha1.NodeRetirementEvidence {
	return c.evidence.Where(byNodeUID, string(uid))
}
