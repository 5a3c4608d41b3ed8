package fleet

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet/feed"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/upcoming"
)

// key is an item of the work queue.
type key struct {
	kind v1alpha1.SourceKind
	// name is a Node's UID, or any other object's name.
	name string
}

// Index holds the views, pools and offers that are derived from the cache. One goroutine updates it.
type Index struct {
	cache  *Cache
	views  *feed.Feed
	queue  workqueue.TypedInterface[key]
	synced atomic.Bool
	// offered caches the result of Offers. It is set under the read lock, and cleared under the write lock.
	offered atomic.Pointer[[]Offer]
	// arrived holds the resource version at which each UpcomingNode last had a Node. Only work uses it.
	arrived map[string]string

	// mu guards the fields below. Only work writes them, so it may read them without the lock.
	mu          sync.RWMutex
	hosts       map[types.UID]*host
	pools       map[string]*pool
	offers      map[string]*offer
	expected    map[string]upcoming.ExpectedNode
	subscribers []func(profile string)
	followers   []*Follower
}

// host is what one Node UID adds to the index.
type host struct {
	Member
	// view is nil for a node that is deleted or is not a candidate.
	view *v1alpha1.CapabilityView
	// offer is the key of a ready node's offer.
	offer string
	// pools name the profiles that own, select or overlap on the host.
	pools []string
}

func (h *host) member() *Member {
	if h == nil {
		return nil
	}
	return &h.Member
}

// NewIndex returns an index that is empty until it is started.
func NewIndex(cache *Cache) *Index {
	return &Index{
		cache:    cache,
		views:    feed.New(clock.RealClock{}),
		queue:    workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[key]{Name: "fleet"}),
		hosts:    map[types.UID]*host{},
		pools:    map[string]*pool{},
		offers:   map[string]*offer{},
		arrived:  map[string]string{},
		expected: map[string]upcoming.ExpectedNode{},
	}
}

// Start starts the cache and returns once the index is complete. Both stay current until ctx ends.
func (x *Index) Start(ctx context.Context) error {
	x.cache.onHostObjectChange(x.queueHost)
	x.cache.OnProfileChange(x.queueProfile)
	x.watchUpcoming()
	context.AfterFunc(ctx, x.queue.ShutDown)
	var synced []cache.InformerSynced
	for _, informer := range x.cache.informers() {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return ctx.Err()
	}
	x.build()
	go x.work()
	return nil
}

func (x *Index) queueHost(uid types.UID) { x.queue.Add(key{v1alpha1.SourceNode, string(uid)}) }

// queueProfile also queues every host if the profile is gone. Hosts may have been evaluated against
// it even though syncProfile never saw it.
func (x *Index) queueProfile(name string) {
	x.queue.Add(key{v1alpha1.SourceProfile, name})
	if x.cache.Profile(name) == nil {
		for _, uid := range x.cache.hosts() {
			x.queueHost(uid)
		}
	}
}

func (x *Index) build() {
	x.syncAllHosts()
	for _, profile := range x.cache.Profiles() {
		x.publishProfile(profile.Name, profile)
	}
	for _, machine := range x.cache.Upcoming.List() {
		x.syncUpcoming(machine.Name)
	}
	x.synced.Store(true)
}

func (x *Index) work() {
	for {
		next, shutDown := x.queue.Get()
		if shutDown {
			return
		}
		switch next.kind {
		case v1alpha1.SourceNode:
			x.syncHost(types.UID(next.name))
		case v1alpha1.SourceProfile:
			x.syncProfile(next.name)
		case v1alpha1.SourceUpcoming:
			x.syncUpcoming(next.name)
		}
		x.queue.Done(next)
	}
}

// Synced reports whether the index has been built. Until then its answers are incomplete.
func (x *Index) Synced() bool { return x.synced.Load() }

// Cache returns what the index is computed from.
func (x *Index) Cache() *Cache { return x.cache }

// Views returns the CapabilityViews.
func (x *Index) Views() *feed.Feed { return x.views }

// syncProfile evaluates every host against a changed profile before it publishes the profile, so
// that a pool's members are never older than its profile.
func (x *Index) syncProfile(name string) {
	profile := x.cache.Profile(name)
	var known *v1alpha1.NodeProfile
	if pool := x.pools[name]; pool != nil {
		known = pool.profile
	}
	if known != profile && !onlyStatus(known, profile) {
		x.syncAllHosts()
	}
	x.publishProfile(name, profile)
}

func (x *Index) syncAllHosts() {
	for _, uid := range x.cache.hosts() {
		x.syncHost(uid)
	}
}

func (x *Index) syncHost(uid types.UID) {
	before, after := x.hosts[uid], evaluateHost(x.cache.Facts(uid), x.cache.rules)
	if before == nil && after == nil {
		return
	}

	if after != nil && after.view != nil {
		after.view = x.views.Put(after.view)
	} else if before != nil && before.view != nil {
		x.views.Delete(before.view)
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.replace(uid, before, after)
}

// evaluateHost returns nil for a host that has nothing to do with Brewlet.
func evaluateHost(facts membership.Facts, rules membership.IdentityRules) *host {
	h := &host{Member: Member{Node: facts.Node, Assignment: facts.Assignment, Eligibility: rules.Evaluate(facts)}}
	if h.Assignment != nil {
		h.pools = append(h.pools, h.Assignment.Spec.ProfileName)
	}
	if h.Eligibility.Profile != nil {
		h.pools = append(h.pools, h.Eligibility.Profile.Name)
		h.pools = append(h.pools, h.Eligibility.Overlapping...)
	}
	if h.Node != nil {
		h.view = nodeView(h.Member)
	}
	if h.view == nil && h.Assignment == nil {
		return nil
	}
	return h
}

// replace puts after in the place of before. Either may be nil.
func (x *Index) replace(uid types.UID, before, after *host) {
	if before != nil {
		delete(x.hosts, uid)
		x.removeOffer(before)
		for _, name := range before.pools {
			if after == nil || !slices.Contains(after.pools, name) {
				x.poolNamed(name).put(uid, nil)
				x.noteChange(name, uid)
			}
		}
	}
	if after != nil {
		x.hosts[uid] = after
		x.addOffer(after)
		for _, name := range after.pools {
			x.poolNamed(name).put(uid, after)
			x.noteChange(name, uid)
		}
	}
}
