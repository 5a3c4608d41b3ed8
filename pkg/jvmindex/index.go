// Package jvmindex holds the nodes' JVM reports in memory, and derives the RunningJVMs from them.
package jvmindex

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/google/btree"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability"
)

// The nodes of a large fleet renew less often, so that together they send renewalsPerSecond at most. Those
// that are still joining count too: the server is never busier than while they are provisioned.
const (
	shortestRenewal   = 10 * time.Second
	renewalsPerSecond = 50
)

// Fleet is the server's cache.
type Fleet interface {
	Assignment(uid types.UID) *v1alpha1.NodeAssignment
	NodeWithUID(uid types.UID) *corev1.Node
	Profile(name string) *v1alpha1.NodeProfile
	OnHostChange(notify func(types.UID))
}

// Index has an entry for each node that owes a report. Only the leader's receives any.
type Index struct {
	fleet Fleet
	clock clock.PassiveClock

	mu    sync.RWMutex
	nodes map[types.UID]*node
	// joining are the nodes that have an assignment, and owe no report yet.
	joining sets.Set[types.UID]
	// jvms is ordered by namespace, so a team's list costs the same in a fleet of any size.
	jvms *btree.BTreeG[entry]
	// onMissedJDK is nil until OnMissedJDK is called.
	onMissedJDK func(v1alpha1.PodReference)
}

type node struct {
	uid           types.UID
	name, profile string
	// jvms is the last report. It is replaced, and never edited.
	jvms []v1alpha1.ReportedJVM
	// observedAt and expiresAt are zero until the first report.
	observedAt, expiresAt time.Time
}

// entry is one JVM. Two nodes can report the same container, as when a StatefulSet's pod has left a lost node.
type entry struct {
	*v1alpha1.ReportedJVM
	node *node
}

func (e entry) compareName(other entry) int {
	return cmp.Or(cmp.Compare(e.Pod.Namespace, other.Pod.Namespace), cmp.Compare(e.Pod.Name, other.Pod.Name), cmp.Compare(e.Container, other.Container))
}

func (e entry) less(other entry) bool {
	return cmp.Or(e.compareName(other), cmp.Compare(e.node.uid, other.node.uid), cmp.Compare(e.Pod.UID, other.Pod.UID)) < 0
}

// New returns an index that follows the fleet's hosts, and has no report yet.
func New(fleet Fleet, clock clock.PassiveClock) *Index {
	const degree = 32
	x := &Index{fleet: fleet, clock: clock, nodes: map[types.UID]*node{}, joining: sets.New[types.UID](), jvms: btree.NewG(degree, entry.less)}
	fleet.OnHostChange(x.sync)
	return x
}

// sync expects a report from a node that may run JVMs, and forgets a node whose assignment is ending. A node
// that takes Java pods is never passed over, even if it cannot report, as when its owner is lost.
func (x *Index) sync(uid types.UID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	assignment, node := x.fleet.Assignment(uid), x.fleet.NodeWithUID(uid)
	advertised := node != nil && capability.Ready(node)
	switch {
	case assignment == nil && advertised:
		x.nodeOf(uid, node.Name, "")
	case ended(assignment):
		x.forget(uid)
	case advertised || assignment.MayRunJVMs():
		x.nodeOf(uid, assignment.Spec.NodeName, assignment.Spec.ProfileName)
	case x.nodes[uid] != nil && x.nodes[uid].observedAt.IsZero():
		x.forget(uid)
	}
	if x.nodes[uid] == nil && !ended(assignment) {
		x.joining.Insert(uid)
	} else {
		x.joining.Delete(uid)
	}
}

// ended reports whether a node has no Java pods for certain: it has been drained, or is gone with its pods.
func ended(assignment *v1alpha1.NodeAssignment) bool {
	final := []v1alpha1.AssignmentPhase{v1alpha1.AssignmentCleaning, v1alpha1.AssignmentTeardown, v1alpha1.AssignmentDetached}
	return assignment == nil || (slices.Contains(final, assignment.Status.Phase) && !assignment.MayRunJVMs())
}

func (x *Index) nodeOf(uid types.UID, name, profile string) *node {
	if x.nodes[uid] == nil {
		x.nodes[uid] = &node{uid: uid, name: name}
	}
	x.nodes[uid].profile = profile
	x.joining.Delete(uid)
	return x.nodes[uid]
}

func (x *Index) forget(uid types.UID) {
	if n := x.nodes[uid]; n != nil {
		x.replace(n, nil)
		delete(x.nodes, uid)
	}
}

// Put replaces a node's report, and keeps jvms. It returns nil if the node's assignment has ended.
func (x *Index) Put(uid types.UID, jvms []v1alpha1.ReportedJVM) *v1alpha1.JVMReport {
	jvms = slices.Clone(jvms) // to drop the spare capacity that decoding leaves
	for i := range jvms {
		intern(&jvms[i])
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	assignment := x.fleet.Assignment(uid)
	if ended(assignment) {
		return nil
	}
	n := x.nodeOf(uid, assignment.Spec.NodeName, assignment.Spec.ProfileName)
	x.notifyMissedJDKs(jvms, n.jvms)
	x.replace(n, jvms)
	return x.renew(n)
}

// Renew keeps a node's report current, and returns it. It returns nil if there is none.
func (x *Index) Renew(uid types.UID) *v1alpha1.JVMReport {
	x.mu.Lock()
	defer x.mu.Unlock()
	if n := x.nodes[uid]; n != nil && !n.observedAt.IsZero() {
		return x.renew(n)
	}
	return nil
}

func (x *Index) renew(n *node) *v1alpha1.JVMReport {
	interval := max(shortestRenewal, time.Duration((len(x.nodes)+len(x.joining))/renewalsPerSecond)*time.Second)
	n.observedAt = x.clock.Now()
	n.expiresAt = n.observedAt.Add(2*interval + shortestRenewal) // One renewal may be lost, and the next be late.
	return &v1alpha1.JVMReport{ObjectMeta: metav1.ObjectMeta{Name: string(n.uid)}, JVMs: n.jvms, RenewAfterSeconds: int32(interval.Seconds())}
}

func (x *Index) replace(n *node, jvms []v1alpha1.ReportedJVM) {
	for i := range n.jvms {
		x.jvms.Delete(entry{&n.jvms[i], n})
	}
	n.jvms = jvms
	for i := range n.jvms {
		x.jvms.ReplaceOrInsert(entry{&n.jvms[i], n})
	}
}

// intern shares the strings that many JVMs have in common.
func intern(jvm *v1alpha1.ReportedJVM) {
	for _, text := range []*string{
		&jvm.Pod.Namespace, &jvm.Container, &jvm.Workload.Kind, &jvm.Workload.Name,
		&jvm.Distribution, &jvm.Version, &jvm.Digest, &jvm.JavaHome, &jvm.Reason,
	} {
		*text = unique.Make(*text).Value()
	}
}

// OnMissedJDK calls notify with each pod that is, or later comes to be, reported with a JVM that misses
// its JDK. notify must not block.
func (x *Index) OnMissedJDK(notify func(v1alpha1.PodReference)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.onMissedJDK = notify
	for _, n := range x.nodes {
		x.notifyMissedJDKs(n.jvms, nil)
	}
}

func (x *Index) notifyMissedJDKs(jvms, known []v1alpha1.ReportedJVM) {
	for _, jvm := range jvms {
		same := func(k v1alpha1.ReportedJVM) bool {
			return k.Pod == jvm.Pod && k.Container == jvm.Container && k.Reason == jvm.Reason
		}
		if x.onMissedJDK != nil && jvm.MissesItsJDK() && !slices.ContainsFunc(known, same) {
			x.onMissedJDK(jvm.Pod)
		}
	}
}
