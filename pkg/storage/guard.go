package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/tools/cache"
)

// Guard wraps the storage of each resource, which must lie in this store. The result stores only what
// decodes again, serves the other objects beside one that does not, and adds the warnings of package
// storewarning to each list.
func (s *Store) Guard(getter generic.RESTOptionsGetter) generic.RESTOptionsGetter {
	return guardedGetter{getter, s}
}

type guardedGetter struct {
	generic.RESTOptionsGetter
	store *Store
}

func (g guardedGetter) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := g.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err != nil {
		return options, err
	}
	k, known := kinds[resource.Resource]
	if !known {
		return options, fmt.Errorf("%s: %w", resource, ErrUnknownResource)
	}
	damage := &damageTracker{store: g.store, kind: k, seen: map[string]Damage{}}
	config := *options.StorageConfig
	config.Codec, config.Transformer = checkedCodec{internedCodec{config.Codec}, k}, damage
	options.StorageConfig = &config

	decorate := options.Decorator
	options.Decorator = func(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		inner, destroy, err := decorate(config, prefix, key, newObject, newList, offeringAssignments(attributes), triggers, indexers)
		return &guardedStorage{Interface: inner, store: g.store, damage: damage}, destroy, err
	}
	return options, nil
}

// guardedStorage needs no Delete, because the registry gets an object before it deletes it.
type guardedStorage struct {
	storage.Interface
	store  *Store
	damage *damageTracker
	// reached caches a version of the store, so that most watches need no read.
	reached atomic.Uint64
}

func (s *guardedStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	err := s.Interface.Create(ctx, key, obj, out, ttl)
	if errors.Is(err, storage.ErrResourceVersionSetOnCreate) {
		return apierrors.NewBadRequest("metadata.resourceVersion must be left out of a new object")
	}
	return s.store.explainNoSpace(err)
}

func (s *guardedStorage) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	ifReadable := func(old runtime.Object, response storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if err := refusePlaceholder(old); err != nil {
			return nil, nil, err
		}
		return update(old, response)
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, ifReadable, cached)
	return s.store.explainNoSpace(err)
}

func (s *guardedStorage) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	if _, err := s.parseVersion(options.ResourceVersion); err != nil {
		return err
	}
	if err := s.Interface.Get(ctx, key, options, out); err != nil {
		return err
	}
	return refusePlaceholder(out)
}

type completeKey struct{}

// RequireComplete returns a context in which a list fails while its resource has an unreadable object.
// It is for a caller that acts on the absence of objects.
func RequireComplete(ctx context.Context) context.Context {
	return context.WithValue(ctx, completeKey{}, true)
}

func (s *guardedStorage) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	if err := s.Interface.GetList(ctx, key, options, list); err != nil {
		return err
	}
	if full, ok := s.store.space().warning(); ok {
		warning.AddWarning(ctx, "", full.String())
	}
	damaged, err := s.damage.current(ctx)
	if err != nil {
		return err
	}
	for _, damage := range damaged {
		if damage.Unreadable && ctx.Value(completeKey{}) != nil {
			return readError(damage.Warning().String())
		}
		warning.AddWarning(ctx, "", damage.Warning().String())
	}
	// A cached or older list may hold a placeholder even though the damage has ended.
	items, err := meta.ExtractList(list)
	if err != nil || !slices.ContainsFunc(items, isPlaceholder) {
		return err
	}
	return meta.SetList(list, slices.DeleteFunc(items, isPlaceholder))
}

// Watch answers 410 Gone to a watch from a version that the store has not reached. Such a version comes
// from a replaced store. By default the watch would wait for it, and get no events.
func (s *guardedStorage) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	asked, err := s.parseVersion(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	if asked > s.reached.Load() {
		current, err := s.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		s.reached.Store(current)
		if asked > current {
			return nil, apierrors.NewResourceExpired(
				fmt.Sprintf("resource version %d is from another store (this one is at %d); list again", asked, current))
		}
	}
	readable, err := labels.NewRequirement(placeholderKey, selection.DoesNotExist, nil)
	if err != nil {
		return nil, err
	}
	options.Predicate.Label = options.Predicate.Label.Add(*readable)
	return s.Interface.Watch(ctx, key, options)
}

// parseVersion makes a malformed version the client's error. The generic storage would answer 500.
func (s *guardedStorage) parseVersion(text string) (uint64, error) {
	version, err := s.Versioner().ParseResourceVersion(text)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("resourceVersion %.40q is not one that this server gave out", text))
	}
	return version, nil
}
