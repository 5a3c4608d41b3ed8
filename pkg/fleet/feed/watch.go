package feed

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

const bookmarkInterval = time.Minute

// WatchOptions say what a watcher is sent.
type WatchOptions struct {
	// After is the version that the watcher has seen.
	After uint64
	// Initial are sent first, as additions. They are the snapshot at After, or nothing.
	Initial []*v1alpha1.CapabilityView
	// MarkInitialEnd sends the bookmark that tells an informer that it has synced.
	MarkInitialEnd bool
	Bookmarks      bool
	Matches        func(*v1alpha1.CapabilityView) bool
}

// watcher reads the feed's history at its own pace. It has no buffer and the feed never waits for
// it. A watcher that falls too far behind ends with 410 Gone.
type watcher struct {
	feed    *Feed
	options WatchOptions
	events  chan watch.Event
	stop    context.CancelFunc
}

// Watch streams the changes after a version, until ctx ends or the watcher is stopped.
func (f *Feed) Watch(ctx context.Context, options WatchOptions) watch.Interface {
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{feed: f, options: options, events: make(chan watch.Event), stop: stop}
	go w.run(ctx)
	return w
}

func (w *watcher) Stop()                          { w.stop() }
func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (w *watcher) run(ctx context.Context) {
	defer close(w.events)
	send := func(event watch.Event) {
		select {
		case w.events <- event:
		case <-ctx.Done():
		}
	}

	seen := w.options.After
	for _, view := range w.options.Initial {
		if w.options.Matches(view) {
			send(watch.Event{Type: watch.Added, Object: Served(view)})
		}
	}
	w.options.Initial = nil
	if w.options.MarkInitialEnd {
		send(bookmark(seen, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
	}

	ticker := w.feed.clock.NewTicker(bookmarkInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		next, wait, known := w.feed.after(seen)
		switch {
		case !known:
			expired := apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d", seen)).Status()
			send(watch.Event{Type: watch.Error, Object: &expired})
			return
		case wait == nil:
			seen++
			if event, ok := w.eventFor(next, seen); ok {
				send(event)
			}
			continue
		}
		select {
		case <-wait:
		case <-ctx.Done():
		case <-ticker.C():
			if w.options.Bookmarks {
				send(bookmark(seen, nil))
			}
		}
	}
}

// after returns the change that follows a version or, if there is none yet, a channel to wait on.
func (f *Feed) after(version uint64) (next change, wait <-chan struct{}, known bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	switch {
	case f.covers(version) != nil:
		return change{}, nil, false
	case version == f.version:
		return change{}, f.changed, true
	}
	return f.history[(version+1)%historyLength], nil, true
}

// eventFor shows a change as the watcher's selector sees it: entering is an addition, leaving a deletion.
func (w *watcher) eventFor(c change, version uint64) (watch.Event, bool) {
	was := c.before != nil && w.options.Matches(c.before)
	is := c.after != nil && w.options.Matches(c.after)
	switch {
	case was && is:
		return watch.Event{Type: watch.Modified, Object: at(Served(c.after), version)}, true
	case is:
		return watch.Event{Type: watch.Added, Object: at(Served(c.after), version)}, true
	case was:
		return watch.Event{Type: watch.Deleted, Object: at(Served(c.before), version)}, true
	}
	return watch.Event{}, false
}

func bookmark(version uint64, annotations map[string]string) watch.Event {
	empty := &v1alpha1.CapabilityView{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
	return watch.Event{Type: watch.Bookmark, Object: at(empty, version)}
}
