package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"sigs.k8s.io/randfill"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/install"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/storewarning"
)

var (
	scheme = install.NewScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

// guarded returns a resource's storage, with no validation before it, and the prefix of its keys.
func guarded(t *testing.T, s *Store, resource string) (storage.Interface, string) {
	return guardedWith(t, s, resource, generic.UndecoratedStorage)
}

func guardedWith(t *testing.T, s *Store, resource string, decorator generic.StorageDecorator) (storage.Interface, string) {
	config := storagebackend.NewDefaultConfig(s.Prefix, codecs.LegacyCodec(v1alpha1.SchemeGroupVersion))
	config.Transport = s.Transport
	plain := generic.RESTOptions{StorageConfig: config.ForResource(v1alpha1.Resource(resource)), Decorator: decorator}
	options, err := s.Guard(plain).GetRESTOptions(v1alpha1.Resource(resource), nil)
	require.NoError(t, err)
	newObject := func() runtime.Object { return kinds[resource].newObject() }
	newList := func() runtime.Object {
		list, err := scheme.New(v1alpha1.SchemeGroupVersion.WithKind(kinds[resource].Name() + "List"))
		require.NoError(t, err)
		return list
	}
	prefix := "/" + objectsPrefix + resource
	key := func(obj runtime.Object) (string, error) { return storage.NoNamespaceKeyFunc(prefix+"/", obj) }
	inner, destroy, err := options.Decorator(options.StorageConfig, prefix, key, newObject, newList, storage.DefaultClusterScopedAttr, nil, nil)
	require.NoError(t, err)
	t.Cleanup(destroy)
	return inner, prefix + "/"
}

// edgyFiller fills every field, and often with a value at the edge of what JSON can hold.
func edgyFiller(seed int64) *randfill.Filler {
	first, last := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	times := []time.Time{first, last, {}, time.Unix(1e9, 0), first.Add(time.Hour), last.Add(-time.Hour), first.Add(-time.Second), last.Add(time.Second)}
	return fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), codecs).NilChance(0.3).NumElements(0, 2).Funcs(
		func(t *metav1.Time, c randfill.Continue) {
			t.Time = times[c.Intn(len(times))].In(time.FixedZone("", 3600*(c.Intn(25)-12)))
		},
		func(entry *metav1.ManagedFieldsEntry, c randfill.Continue) {
			c.Fill(&entry.Time)
			depth := []int{1, 10, 50, 9996}[c.Intn(4)]
			entry.FieldsV1 = &metav1.FieldsV1{}
			entry.FieldsV1.SetRawString(strings.Repeat(`{"f:a":`, depth-1) + "{}" + strings.Repeat("}", depth-1))
		},
		func(text *string, c randfill.Continue) {
			*text = c.String(8) + []string{"", "\x00", "\xff", `"\`}[c.Intn(4)]
		},
		func(value *intstr.IntOrString, c randfill.Continue) { *value = intstr.FromInt32(c.Int31()) },
	)
}

// decodesInAList is the oracle. It uses none of the guard's code.
func decodesInAList(t *testing.T, k kind, obj runtime.Object) bool {
	value, err := runtime.Encode(codecs.LegacyCodec(v1alpha1.SchemeGroupVersion), obj)
	require.NoError(t, err)
	list := fmt.Sprintf(`{"apiVersion":%q,"kind":"%sList","items":[%s]}`, v1alpha1.SchemeGroupVersion, k.Name(), value)
	_, err = runtime.Decode(codecs.UniversalDeserializer(), []byte(list))
	return err == nil
}

func TestAnObjectOfAnyKindIsStoredIfItDecodesAgainAndIsInvalidIfNot(t *testing.T) {
	t.Parallel()
	s := serving(t, embeddedOptions(t))
	for resource, k := range kinds {
		store, prefix := guarded(t, s, resource)
		outcomes := map[bool]int{}
		for seed := range int64(80) {
			obj, out := k.newObject(), k.newObject()
			edgyFiller(seed).Fill(obj)
			obj.SetResourceVersion("")
			obj.SetName(fmt.Sprint("o", seed))
			want := decodesInAList(t, k, obj)
			outcomes[want]++

			var err error
			if seed%2 == 0 {
				err = store.Create(t.Context(), prefix+obj.GetName(), obj, out, 0)
			} else {
				obj.SetName("updated")
				replace := func(runtime.Object, storage.ResponseMeta) (runtime.Object, *uint64, error) { return obj, nil, nil }
				err = store.GuaranteedUpdate(t.Context(), prefix+"updated", out, true, nil, replace, nil)
			}
			require.Equal(t, want, err == nil, "%s, seed %d: %v", resource, seed, err)
			require.Equal(t, !want, apierrors.IsInvalid(err), "%s, seed %d: %v", resource, seed, err)
		}
		assert.Len(t, outcomes, 2, "%s: both outcomes were tried", resource)
	}
	for _, object := range exported(t, s) {
		_, err := runtime.Decode(codecs.UniversalDeserializer(), object.Value)
		require.NoError(t, err, object.Key)
		_, damage, err := Inspect(object)
		require.NoError(t, err)
		require.Nil(t, damage)
	}
}

func TestOnlyValuesThatDecideNothingAreLeftOutOfADamagedObject(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat(`{"f:a":`, 9990) + "{}" + strings.Repeat("}", 9990)
	for _, c := range []struct {
		metadata, rest, cause string
		unreadable            bool
	}{
		{`,"managedFields":[{"time":"10000-01-01T04:59:59Z"},{"time":"-0001-12-31T23:00:00Z"}]`, "", "managedFields[0].time", false},
		{`,"managedFields":[{"fieldsV1":` + deep + `}]`, "", "nested at most 64 levels", false},
		{`,"deletionTimestamp":"yesterday"`, "", "metadata.deletionTimestamp", true},
		{`,"managedFields":[{"time":"10000-01-01T04:59:59Z"}]`, `,"spec":{"nodePool":{"names":"a"}}`, "spec.nodePool.names", true},
		{`,"managedFields":[{"time":"10000-01-01T04:59:59Z"}]`, `}{`, "invalid character", true},
		{"", `,"kind":"Pod"`, "not a NodeProfile", true},
	} {
		value := `{"kind":"NodeProfile","apiVersion":"node.brewlet.sh/v1alpha1","metadata":{"name":"p","generation":9007199254740993,` +
			`"annotations":{"text":"10000-01-01T04:59:59Z"}` + c.metadata + "}" + c.rest + "}"
		decoded, damage, err := Inspect(Object{Key: "nodeprofiles/p", Value: []byte(value)})
		require.NoError(t, err)
		require.NotNil(t, damage, c.cause)
		assert.Contains(t, damage.Cause, c.cause)
		require.Equal(t, c.unreadable, damage.Unreadable, c.cause)
		if !c.unreadable {
			assert.Equal(t, "10000-01-01T04:59:59Z", decoded.GetAnnotations()["text"])
			assert.EqualValues(t, 9007199254740993, decoded.GetGeneration())
			again, err := json.Marshal(decoded)
			require.NoError(t, err)
			assert.Less(t, len(again), 1000)
		}
	}
}

func TestTheWatchCacheOffersItsAssignmentsForSharing(t *testing.T) {
	t.Parallel()
	assignments, prefix := guardedWith(t, serving(t, embeddedOptions(t)), "nodeassignments", registry.StorageWithCacher())
	stored := &v1alpha1.NodeAssignment{}
	require.NoError(t, assignments.Create(t.Context(), prefix+"a", &v1alpha1.NodeAssignment{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, stored, 0))
	stored.TypeMeta = metav1.TypeMeta{} // as a typed client returns it
	assert.Eventually(t, func() bool {
		first, second := intern.SharedAssignment(stored), intern.SharedAssignment(stored)
		return first == second
	}, time.Minute, 10*time.Millisecond)
}

func TestAFullStoreRefusesWritesWithTheRemedyAndSaysSoUntilItHasRoom(t *testing.T) {
	t.Parallel()
	s := serving(t, smallOptions(t))
	replica := mustOpen(t, asExternal(s))
	reasonOf := func(s *Store) string {
		w, _ := s.space().warning()
		return w.Reason
	}
	assert.Empty(t, reasonOf(s))
	fill(t, s, 2)
	assert.Equal(t, storewarning.ReasonStoreFull, reasonOf(s))
	replica.pollSpace(t.Context())
	assert.Equal(t, storewarning.ReasonStoreFull, reasonOf(replica), "without a write of its own")

	for store, remedy := range map[*Store]string{s: "raise --store-quota", replica: "your etcd"} {
		profiles, prefix := guarded(t, store, "nodeprofiles")
		for _, err := range []error{
			profiles.Create(t.Context(), prefix+"p", &v1alpha1.NodeProfile{}, nil, 0),
			store.NewLock().WithLock(t.Context(), func(context.Context) error { return nil }),
		} {
			assert.EqualValues(t, storewarning.ReasonStoreFull, apierrors.ReasonForError(err))
			assert.ErrorContains(t, err, remedy)
		}
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		mustReclaim(t, s)
		replica.pollSpace(t.Context())
		assert.Empty(c, reasonOf(s)+reasonOf(replica))
	}, time.Minute, 10*time.Millisecond)
}
