package fleet

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

// Member is a host that a profile owns or selects, even if another profile takes precedence.
type Member struct {
	// Node is nil if the Node was deleted.
	Node *corev1.Node
	// Assignment is nil if the host has none. It may name another profile.
	Assignment  *v1alpha1.NodeAssignment
	Eligibility membership.Eligibility
}

// Name returns the name of the member's Node.
func (m Member) Name() string {
	if m.Node != nil {
		return m.Node.Name
	}
	return m.Assignment.Spec.NodeName
}

// OwnedBy reports whether the member's assignment names the profile.
func (m Member) OwnedBy(profile *v1alpha1.NodeProfile) bool {
	return m.Assignment != nil && m.Assignment.Spec.ProfileUID == profile.UID
}

// Retiring reports whether the member has an assignment and is leaving its profile.
func (m Member) Retiring() bool {
	if m.Assignment == nil {
		return false
	}
	switch m.Assignment.Status.Phase {
	case v1alpha1.AssignmentCleaning, v1alpha1.AssignmentTeardown, v1alpha1.AssignmentDetached:
		return true
	}
	return m.Node == nil || m.Assignment.CleanupDue()
}

// Pool is a profile with its members, sorted by node name. Detached ones come last, from the oldest on.
type Pool struct {
	Profile *v1alpha1.NodeProfile
	Members []Member
	// LastPacedCleanup is when a cleanup with a restart slot last succeeded. Such an assignment is soon
	// deleted, so only the index remembers it, and only until the server restarts.
	LastPacedCleanup time.Time
}

// Pool returns a snapshot of a profile's pool, and false if there is no such profile.
func (x *Index) Pool(name string) (Pool, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	p := x.pools[name]
	if p == nil || p.profile == nil {
		return Pool{}, false
	}
	snapshot := Pool{Profile: p.profile, Members: make([]Member, 0, len(p.members)), LastPacedCleanup: p.lastPacedCleanup}
	for _, member := range p.ordered {
		snapshot.Members = append(snapshot.Members, *member)
	}
	return snapshot, true
}

// Finished returns a profile if it is being deleted and owns no host any more, and otherwise nil.
func (x *Index) Finished(name string) *v1alpha1.NodeProfile {
	x.mu.RLock()
	defer x.mu.RUnlock()
	p := x.pools[name]
	if p == nil || p.profile == nil || p.profile.DeletionTimestamp == nil {
		return nil
	}
	for _, h := range p.members {
		if h.OwnedBy(p.profile) {
			return nil
		}
	}
	return p.profile
}

// OnPoolChange calls notify for every profile, and then whenever a Pool may have changed. notify must not block.
func (x *Index) OnPoolChange(notify func(profile string)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.subscribers = append(x.subscribers, notify)
	for name := range x.pools {
		notify(name)
	}
}

// pool keeps running totals, so that a node's change costs the same in a pool of any size.
type pool struct {
	name    string
	profile *v1alpha1.NodeProfile
	view    *v1alpha1.CapabilityView
	// declared is what the profile offers. It is nil once the profile is being deleted.
	declared capability.Set
	members  map[types.UID]*host
	ordered  ordered
	// architectures counts the ready nodes of each architecture, and jdks those that serve each JDK build.
	architectures counter[string]
	jdks          counter[v1alpha1.OfferedJDK]

	lastPacedCleanup time.Time
}

type counter[K comparable] map[K]int32

func (t counter[K]) add(key K, n int32) {
	t[key] += n
	if t[key] == 0 {
		delete(t, key)
	}
}

func (x *Index) poolNamed(name string) *pool {
	if x.pools[name] == nil {
		x.pools[name] = &pool{
			name: name, members: map[types.UID]*host{},
			architectures: counter[string]{}, jdks: counter[v1alpha1.OfferedJDK]{},
		}
	}
	return x.pools[name]
}

// put sets the member with a Node UID. A nil host leaves the pool.
func (p *pool) put(uid types.UID, h *host) {
	previous := p.members[uid]
	p.ordered = p.ordered.replace(previous.member(), h.member())
	if previous != nil {
		delete(p.members, uid)
		p.count(previous, -1)
	}
	if h != nil {
		p.members[uid] = h
		p.count(h, 1)
		p.noteCleanup(h.Assignment)
	}
}

func (p *pool) noteCleanup(a *v1alpha1.NodeAssignment) {
	if a == nil || a.Spec.ProfileName != p.name || a.Spec.RestartSlot != v1alpha1.SlotCleanup {
		return
	}
	if a.Status.Phase == v1alpha1.AssignmentTeardown && a.Status.LastTransitionTime.After(p.lastPacedCleanup) {
		p.lastPacedCleanup = a.Status.LastTransitionTime.Time
	}
}

func (p *pool) count(h *host, n int32) {
	if h.offer == "" || h.Assignment == nil || h.Assignment.Spec.ProfileName != p.name {
		return
	}
	p.architectures.add(h.Node.Labels[corev1.LabelArchStable], n)
	for _, jdk := range h.view.Spec.JDKs {
		p.jdks.add(jdk, n)
	}
}

// publishProfile brings a profile's pool and view up to date. The profile is nil if it is gone.
func (x *Index) publishProfile(name string, profile *v1alpha1.NodeProfile) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.poolNamed(name)
	p.profile, p.declared = profile, nil
	x.offered.Store(nil)
	if profile != nil {
		if profile.DeletionTimestamp == nil {
			p.declared = capability.ForInventory(profile.Spec.Inventory)
		}
		p.view = profileView(p)
		x.views.Put(p.view)
	} else {
		if p.view != nil {
			x.views.Delete(p.view)
		}
		if len(p.members) == 0 {
			delete(x.pools, name)
		}
	}
	for _, notify := range x.subscribers {
		notify(name)
	}
}

func (p *pool) readyArchitectures() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.architectures)), func(arch string) bool { return arch == "" })
}
