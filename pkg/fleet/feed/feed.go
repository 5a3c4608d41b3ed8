// Package feed keeps CapabilityViews in memory, and lists and watches them as etcd-backed storage would.
package feed

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/utils/clock"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

// historyLength is how far behind a watcher or a paged list may fall before it must start again.
const historyLength = 4096

// change is one step of the history. Either side may be nil.
type change struct {
	before, after *v1alpha1.CapabilityView
}

// Feed is the current views and their recent history. Stored views are never modified.
//
// Versions count up from the microsecond at which the feed began, so they keep increasing across
// restarts, and a version from another process falls outside this one's history.
type Feed struct {
	clock clock.WithTicker

	mu      sync.RWMutex
	views   map[string]*v1alpha1.CapabilityView
	version uint64
	// oldest is the earliest version whose state the history can still rebuild.
	oldest uint64
	// history holds the change that made version v at v modulo its length.
	history [historyLength]change
	// changed is closed, and replaced, at each new version.
	changed chan struct{}
}

// New returns an empty feed.
func New(clock clock.WithTicker) *Feed {
	f := &Feed{clock: clock, views: map[string]*v1alpha1.CapabilityView{}, changed: make(chan struct{})}
	f.Restart()
	return f
}

// Restart gives every view a version from now, and expires all earlier ones. A replica calls it
// when it takes over serving, because clients hold versions from the previous replica.
func (f *Feed) Restart() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version = max(f.version+1, uint64(max(0, f.clock.Now().UnixMicro())))
	f.oldest = f.version
	clear(f.history[:])
	for name, view := range f.views {
		f.views[name] = at(view, f.version)
	}
	f.wakeWatchers()
}

// Put stores a view and takes ownership of it. An unchanged view gets no new version.
// It returns the copy that the feed holds.
func (f *Feed) Put(view *v1alpha1.CapabilityView) *v1alpha1.CapabilityView {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.views[view.Name]
	if before != nil && before.UID != view.UID {
		f.record(change{before: before}) // another candidate has taken the name
		before = nil
	}
	if before != nil {
		view.ResourceVersion = before.ResourceVersion
		if equality.Semantic.DeepEqual(before, view) {
			return before
		}
	}
	view.ResourceVersion = strconv.FormatUint(f.version+1, 10)
	f.views[view.Name] = view
	f.record(change{before: before, after: view})
	return view
}

// Delete removes a view, unless another candidate's view has taken its name.
func (f *Feed) Delete(view *v1alpha1.CapabilityView) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if before := f.views[view.Name]; before != nil && before.UID == view.UID {
		delete(f.views, view.Name)
		f.record(change{before: before})
	}
}

func (f *Feed) record(c change) {
	f.version++
	f.history[f.version%historyLength] = c
	f.oldest = max(f.oldest, f.version-min(f.version, historyLength))
	f.wakeWatchers()
}

func (f *Feed) wakeWatchers() {
	close(f.changed)
	f.changed = make(chan struct{})
}

// Get returns a view, or nil. The caller must not modify it.
func (f *Feed) Get(name string) *v1alpha1.CapabilityView {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.views[name]
}

// Version returns the current version.
func (f *Feed) Version() uint64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.version
}

// Latest asks Snapshot for the current version.
const Latest uint64 = 0

// Snapshot returns the views as they were at a version, by name, and that version. The caller
// must not modify them.
func (f *Feed) Snapshot(version uint64) ([]*v1alpha1.CapabilityView, uint64, error) {
	f.mu.RLock()
	version = cmp.Or(version, f.version)
	if err := f.covers(version); err != nil {
		f.mu.RUnlock()
		return nil, 0, err
	}
	views := maps.Clone(f.views)
	for v := f.version; v > version; v-- {
		if c := f.history[v%historyLength]; c.before != nil {
			views[c.before.Name] = c.before
		} else {
			delete(views, c.after.Name)
		}
	}
	f.mu.RUnlock()
	byName := func(a, b *v1alpha1.CapabilityView) int { return cmp.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(views), byName), version, nil
}

func (f *Feed) covers(version uint64) error {
	switch {
	case version < f.oldest:
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, f.oldest))
	case version > f.version:
		return storage.NewTooLargeResourceVersionError(version, f.version, 1)
	}
	return nil
}

// Served returns a shallow copy of a view from Get or Snapshot, as a client is to see it.
func Served(view *v1alpha1.CapabilityView) *v1alpha1.CapabilityView {
	served := *view
	served.Spec.Labels = intern.WholeNodeLabels(view.Spec.Labels, view.Spec.Source.Name)
	return &served
}

// at returns a shallow copy of a view with another version.
func at(view *v1alpha1.CapabilityView, version uint64) *v1alpha1.CapabilityView {
	stamped := *view
	stamped.ResourceVersion = strconv.FormatUint(version, 10)
	return &stamped
}
