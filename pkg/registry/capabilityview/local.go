package capabilityview

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/utils/ptr"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet/feed"
)

// keyPrefix makes a name look like an etcd key, which continue tokens require.
const keyPrefix = "/"

// local answers from this process's index.
type local struct{ feed *feed.Feed }

func (l local) get(_ context.Context, name string) (*v1alpha1.CapabilityView, error) {
	if found := l.feed.Get(name); found != nil {
		return feed.Served(found).DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(v1alpha1.Resource("capabilityviews"), name)
}

func (l local) list(_ context.Context, options *internalversion.ListOptions) (*v1alpha1.CapabilityViewList, error) {
	requested, err := l.parseVersion(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	at, from := feed.Latest, ""
	switch {
	case options.Continue != "":
		key, version, err := storage.DecodeContinue(options.Continue, keyPrefix)
		if err != nil || version <= 0 || requested != feed.Latest {
			return nil, apierrors.NewBadRequest("continue must be the token of an earlier page, sent without a resourceVersion")
		}
		at, from = uint64(version), key
		if at > l.feed.Version() {
			return nil, apierrors.NewResourceExpired("the continue token is from another replica; start the list again")
		}
	case options.ResourceVersionMatch == metav1.ResourceVersionMatchExact,
		options.ResourceVersionMatch == "" && options.Limit > 0:
		at = requested
	}
	views, at, err := l.feed.Snapshot(at)
	if err != nil {
		return nil, err
	}

	list := &v1alpha1.CapabilityViewList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatUint(at, 10)}}
	matches := matcher(options)
	for _, v := range views {
		if keyPrefix+v.Name < from || !matches(v) {
			continue
		}
		if options.Limit > 0 && int64(len(list.Items)) == options.Limit {
			list.Continue, err = storage.EncodeContinue(keyPrefix+v.Name, keyPrefix, int64(at))
			break
		}
		list.Items = append(list.Items, *feed.Served(v))
	}
	return list, err
}

func (l local) watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	after, err := l.parseVersion(options.ResourceVersion)
	initial := ptr.Deref(options.SendInitialEvents, after == feed.Latest)
	// A plain watch from a future version gets a 410 event, which makes the client list again.
	if err != nil && (initial || !storage.IsTooLargeResourceVersion(err)) {
		return nil, err
	}
	watchOptions := feed.WatchOptions{After: after, Bookmarks: options.AllowWatchBookmarks, Matches: matcher(options)}
	if initial {
		watchOptions.MarkInitialEnd = options.AllowWatchBookmarks && ptr.Deref(options.SendInitialEvents, false)
		if watchOptions.Initial, watchOptions.After, err = l.feed.Snapshot(feed.Latest); err != nil {
			return nil, err
		}
	} else if after == feed.Latest {
		watchOptions.After = l.feed.Version()
	}
	return l.feed.Watch(ctx, watchOptions), nil
}

// parseVersion returns feed.Latest for "" and "0". A version from the future is returned with an error.
func (l local) parseVersion(text string) (uint64, error) {
	version, err := storage.APIObjectVersioner{}.ParseResourceVersion(text)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("resourceVersion %q is not one that this server gave out", text))
	}
	if current := l.feed.Version(); version > current {
		return version, storage.NewTooLargeResourceVersionError(version, current, 1)
	}
	return version, nil
}

func matcher(options *internalversion.ListOptions) func(view) bool {
	byLabel, byField := options.LabelSelector, options.FieldSelector
	return func(v view) bool {
		return (byLabel == nil || byLabel.Matches(labels.Set(v.Labels))) &&
			(byField == nil || byField.Empty() || byField.Matches(selectable.Of(v)))
	}
}
