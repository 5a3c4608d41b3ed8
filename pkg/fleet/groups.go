package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

// Group names the members of a pool that have something in common.
type Group string

// Classifier returns the groups that a member is in, each once. It must be pure, and may read the profile's
// status only through its Revision and TakesStableFromHosts.
type Classifier func(*v1alpha1.NodeProfile, Member) []Group

// Groups is a pool whose members are filed into groups. A controller can then count a group, or take its
// first members, at a cost that does not depend on the size of the pool.
type Groups struct {
	Profile  *v1alpha1.NodeProfile
	classify Classifier
	members  map[types.UID]*Member
	groups   map[Group]ordered
}

// Grouped files each member of the pool.
func (p Pool) Grouped(classify Classifier) *Groups {
	g := newGroups(p.Profile, classify)
	for _, member := range p.Members {
		g.put(member.uid(), &member)
	}
	return g
}

func newGroups(profile *v1alpha1.NodeProfile, classify Classifier) *Groups {
	return &Groups{Profile: profile, classify: classify, members: map[types.UID]*Member{}, groups: map[Group]ordered{}}
}

// In returns a group's members, in the order of a Pool. The caller must not modify them.
func (g *Groups) In(group Group) []*Member { return g.groups[group] }

// Len returns the size of a group.
func (g *Groups) Len(group Group) int { return len(g.groups[group]) }

// Names returns the groups that have members.
func (g *Groups) Names() []Group { return slices.Sorted(maps.Keys(g.groups)) }

// Member returns the member with a Node UID, or nil.
func (g *Groups) Member(uid types.UID) *Member { return g.members[uid] }

// put files a member in place of the one with its Node UID. A nil member leaves the pool.
func (g *Groups) put(uid types.UID, member *Member) {
	previous := g.members[uid]
	was, is := g.groupsOf(previous), g.groupsOf(member)
	for _, group := range was {
		if !slices.Contains(is, group) {
			g.groups[group] = g.groups[group].replace(previous, nil)
			if g.Len(group) == 0 {
				delete(g.groups, group)
			}
		}
	}
	for _, group := range is {
		g.groups[group] = g.groups[group].replace(previous, member)
	}
	if member == nil {
		delete(g.members, uid)
	} else {
		g.members[uid] = member
	}
}

func (g *Groups) groupsOf(member *Member) []Group {
	if member == nil {
		return nil
	}
	return g.classify(g.Profile, *member)
}

// Follower keeps the Groups of each pool current for one controller.
type Follower struct {
	index    *Index
	classify Classifier
	// mu guards pools. Each of those belongs to whoever reconciles its profile.
	mu    sync.Mutex
	pools map[string]*Groups
	// changed has, for each of pools, the hosts that have changed since it was last read. The index's lock guards it.
	changed map[string]sets.Set[types.UID]
}

// Follow returns a follower of the index's pools.
func (x *Index) Follow(classify Classifier) *Follower {
	f := &Follower{index: x, classify: classify, pools: map[string]*Groups{}, changed: map[string]sets.Set[types.UID]{}}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.followers = append(x.followers, f)
	return f
}

// Pool returns a profile's groups, and false if there is no such profile. They stay valid until the next call
// with that name. It files only the members that have changed, unless what the profile asks of them has.
func (f *Follower) Pool(name string) (*Groups, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.pools[name]
	profile, changes, whole := f.takeChanges(name, g)
	if profile == nil {
		delete(f.pools, name)
		return nil, false
	}
	if whole {
		g = newGroups(profile, f.classify)
		f.pools[name] = g
	}
	g.Profile = profile
	for _, change := range changes {
		g.put(change.uid, change.member)
	}
	return g, true
}

// memberChange has no member if the host has left the pool.
type memberChange struct {
	uid    types.UID
	member *Member
}

// takeChanges returns what known, which may be nil, lacks. whole means that it must be built again.
func (f *Follower) takeChanges(name string, known *Groups) (profile *v1alpha1.NodeProfile, changes []memberChange, whole bool) {
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	p := f.index.pools[name]
	if p == nil || p.profile == nil {
		delete(f.changed, name)
		return nil, nil, false
	}
	whole = known == nil || !classifiesAlike(known.Profile, p.profile)
	if whole {
		for _, member := range p.ordered {
			changes = append(changes, memberChange{member.uid(), member})
		}
	} else {
		for uid := range f.changed[name] {
			changes = append(changes, memberChange{uid, p.members[uid].member()})
		}
	}
	f.changed[name] = sets.New[types.UID]()
	return p.profile, changes, whole
}

func classifiesAlike(a, b *v1alpha1.NodeProfile) bool {
	return a == b || (onlyStatus(a, b) && a.TakesStableFromHosts() == b.TakesStableFromHosts() && new(a.Revision()).Equivalent(new(b.Revision())))
}

// noteChange must be called with the index's lock held.
func (x *Index) noteChange(pool string, uid types.UID) {
	for _, f := range x.followers {
		if changed := f.changed[pool]; changed != nil {
			changed.Insert(uid)
		}
	}
	x.queue.Add(key{v1alpha1.SourceProfile, pool})
}

// ordered has members by node name, and then the detached ones from the oldest on.
type ordered []*Member

// replace takes previous out, if it is there, and puts next in. Either may be nil. Most changes leave a
// member where it is, and then no other member moves.
func (o ordered) replace(previous, next *Member) ordered {
	if previous != nil {
		if i, found := slices.BinarySearchFunc(o, previous, compareMembers); found {
			if next != nil && compareMembers(previous, next) == 0 {
				o[i] = next
				return o
			}
			o = slices.Delete(o, i, i+1)
		}
	}
	if next == nil {
		return o
	}
	i, _ := slices.BinarySearchFunc(o, next, compareMembers)
	return slices.Insert(o, i, next)
}

func compareMembers(a, b *Member) int {
	return cmp.Or(a.detachedAt().Compare(b.detachedAt()), cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.uid(), b.uid()))
}

func (m Member) detachedAt() time.Time {
	if m.Assignment == nil || m.Assignment.Status.Phase != v1alpha1.AssignmentDetached {
		return time.Time{}
	}
	return m.Assignment.Status.LastTransitionTime.Time
}

func (m Member) uid() types.UID {
	if m.Node != nil {
		return m.Node.UID
	}
	return m.Assignment.Spec.NodeUID
}
