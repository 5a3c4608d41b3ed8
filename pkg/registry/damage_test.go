package registry_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/stored"
)

// tooLate decodes, but is encoded in UTC, where its year is 10000.
var tooLate = metav1.NewTime(time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600)))

func manageTooLate[T stored.Object](obj T) {
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: "m", Operation: metav1.ManagedFieldsOperationUpdate, FieldsType: "FieldsV1", Time: &tooLate,
	}})
}

// damage replaces the first old in an object's stored bytes.
func (f *fixture) damage(key, old, replacement string) {
	client, err := clientv3.New(clientv3.Config{Endpoints: f.store.Transport.ServerList})
	require.NoError(f.t, err)
	defer func() { assert.NoError(f.t, client.Close()) }()
	key = f.store.Prefix + "/" + v1alpha1.GroupName + "/" + key
	found, err := client.Get(f.admin, key)
	require.NoError(f.t, err)
	require.Contains(f.t, string(found.Kvs[0].Value), old)
	_, err = client.Put(f.admin, key, strings.Replace(string(found.Kvs[0].Value), old, replacement, 1))
	require.NoError(f.t, err)
}

// restart returns another server on the same store, once its watch caches have filled.
func (f *fixture) restart() *fixture {
	next := newFixtureOn(f.t, f.store, genericregistry.StorageWithCacher())
	for _, resource := range []rest.StorageWithReadiness{next.profiles, next.assignments, next.evidence, next.upcoming} {
		require.Eventually(f.t, func() bool { return resource.ReadinessCheck() == nil }, 30*time.Second, 10*time.Millisecond)
	}
	return next
}

type warnings struct{ strings.Builder }

func (w *warnings) AddWarning(_, text string) { w.WriteString(text + "\n") }

func (f *fixture) list(from rest.Lister) (names []string, warned string) {
	var recorded warnings
	list, err := from.List(warning.WithWarningRecorder(f.admin, &recorded), &internalversion.ListOptions{})
	require.NoError(f.t, err)
	require.NoError(f.t, meta.EachListItem(list, func(obj runtime.Object) error {
		names = append(names, obj.(stored.Object).GetName())
		return nil
	}))
	return names, recorded.String()
}

func TestNoRouteStoresATimeThatWouldNotDecodeAgain(t *testing.T) {
	f := newFixture(t)
	profile := f.addProfile("p", "p")
	late := newProfile("late", "late")
	manageTooLate(late)
	_, dryRun := f.profiles.Create(f.admin, late.DeepCopy(), rest.ValidateAllObjectFunc, &metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	for _, err := range []error{
		create(f.admin, f.profiles, late), apply(f.admin, f.profiles, late.DeepCopy()), dryRun,
		update(f.admin, f.profiles, "p", manageTooLate[*v1alpha1.NodeProfile]),
		update(f.server, f.profileStatus, "p", manageTooLate[*v1alpha1.NodeProfile]),
	} {
		assertRefused(t, err, metav1.StatusReasonInvalid, "metadata.managedFields[0].time")
	}

	node := newNode("n")
	node.CreationTimestamp = tooLate
	assignment := membership.NewAssignment(node, profile, v1alpha1.AssignmentClaimed)
	assertRefused(t, create(f.server, f.assignments, assignment), metav1.StatusReasonInvalid, "spec.nodeCreatedAt")

	err := f.report("m", func(spec *v1alpha1.NodeStateUpdateSpec) {
		spec.EstimatedReadyTime = &tooLate
		spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoExecute, TimeAdded: &tooLate}}
	})
	assertRefused(t, err, metav1.StatusReasonInvalid, "spec.estimatedReadyTime")
	assertRefused(t, err, metav1.StatusReasonInvalid, "spec.taints[0].timeAdded")

	require.NoError(t, f.index.Start(t.Context()))
	evidence := f.addEvidenceTarget("lost", profile)
	lateEvidence := evidence.DeepCopy()
	manageTooLate(lateEvidence)
	assertRefused(t, create(f.attester, f.evidence, lateEvidence), metav1.StatusReasonInvalid, "metadata.managedFields[0].time")
	assertRefused(t, apply(f.attester, f.evidence, lateEvidence), metav1.StatusReasonInvalid, "metadata.managedFields[0].time")
	require.NoError(t, create(f.attester, f.evidence, evidence))
	err = update(f.admin, f.evidence, "lost", manageTooLate[*v1alpha1.NodeRetirementEvidence])
	assertRefused(t, err, metav1.StatusReasonInvalid, "metadata.managedFields[0].time")

	var keys []string
	for object, err := range f.store.Export(f.admin) {
		require.NoError(t, err)
		assert.NotContains(t, string(object.Value), `"10000-`)
		keys = append(keys, object.Key)
	}
	assert.Equal(t, []string{"nodeassignments/lost-uid", "nodeprofiles/p", "noderetirementevidence/lost"}, keys)
}

func TestAnObjectWithSuchATimeIsServedWithoutItAndReportedUntilItIsWrittenOrDeleted(t *testing.T) {
	f := newFixture(t)
	profile := f.addProfile("p")
	require.NoError(t, f.report("m", nil))
	f.damage("nodeprofiles/p", `"generation"`, `"managedFields":[{"manager":"m","operation":"Update","time":"10000-01-01T04:59:59Z"}],"generation"`)
	f.damage("upcomingnodes/un-m", `"phase"`, `"estimatedReadyTime":"10000-01-01T04:59:59Z","phase"`)
	f = f.restart()

	names, warned := f.list(f.profiles)
	assert.Equal(t, []string{"p"}, names)
	assert.Contains(t, warned, "ValueUnreadable: nodeprofiles/p")
	assert.Equal(t, profile.Spec, get[*v1alpha1.NodeProfile](f, f.profiles, "p").Spec)
	require.NoError(t, update(f.admin, f.profiles, "p", func(*v1alpha1.NodeProfile) {}))
	_, warned = f.list(f.profiles)
	assert.Empty(t, warned)

	_, warned = f.list(f.upcoming)
	assert.Contains(t, warned, "status.estimatedReadyTime")
	require.NoError(t, remove(f.admin, f.upcoming, "un-m"))
	_, warned = f.list(f.upcoming)
	assert.Empty(t, warned)
}

func TestAnUnreadableAssignmentIsReportedAndKeepsItsProfileUntilItIsDiscarded(t *testing.T) {
	f := newFixture(t)
	f.addAssignment("a", f.addProfile("p", "p"), v1alpha1.AssignmentProvisioning)
	other := f.addProfile("other", "other")
	f.addAssignment("b", other, v1alpha1.AssignmentClaimed)
	f.damage("nodeassignments/a-uid", "{", "\x00")
	f = f.restart()

	names, warned := f.list(f.assignments)
	assert.Equal(t, []string{"b-uid"}, names)
	assert.Regexp(t, "^ObjectUnreadable: nodeassignments/a-uid .* brewlet-apiserver discard nodeassignments/a-uid\n$", warned)
	_, getErr := f.assignments.Get(f.admin, "a-uid", &metav1.GetOptions{})
	require.NoError(t, remove(f.admin, f.profiles, "p"))
	finalize := func() error {
		return update(f.server, f.profiles, "p", func(p *v1alpha1.NodeProfile) { p.Finalizers = nil })
	}
	for _, err := range []error{getErr, f.setPhase(f.server, "a-uid", v1alpha1.AssignmentDetached), remove(f.server, f.assignments, "a-uid"), finalize()} {
		assertRefused(t, err, metav1.StatusReasonStoreReadError, "ObjectUnreadable: nodeassignments/a-uid")
	}

	// A watcher sees no unreadable object. One that turns unreadable leaves its view.
	events, err := f.assignments.Watch(f.admin, &internalversion.ListOptions{})
	require.NoError(t, err)
	defer events.Stop()
	expect := func(kind watch.EventType, name string) {
		event := <-events.ResultChan()
		require.Equal(t, kind, event.Type)
		require.Equal(t, name, event.Object.(metav1.Object).GetName())
	}
	expect(watch.Added, "b-uid")
	f.damage("nodeassignments/b-uid", `"feature":21`, `"feature":"21"`)
	expect(watch.Deleted, "b-uid")
	for _, key := range []string{"nodeassignments/a-uid", "nodeassignments/b-uid"} {
		require.NoError(t, f.store.Discard(f.admin, key, func([]byte) error { return nil }))
	}
	f.addAssignment("c", other, v1alpha1.AssignmentClaimed)
	expect(watch.Added, "c-uid")

	_, warned = f.list(f.assignments)
	assert.Empty(t, warned)
	assert.NoError(t, finalize())
}

func TestUnreadableEvidenceIsReportedAndKeepsItsName(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.index.Start(t.Context()))
	evidence := f.addEvidenceTarget("lost", f.addProfile("p", "p"))
	require.NoError(t, create(f.attester, f.evidence, evidence.DeepCopy()))
	f.damage("noderetirementevidence/lost", "{", "\x00")
	f = f.restart()
	require.NoError(t, f.index.Start(t.Context()))

	names, warned := f.list(f.evidence)
	assert.Empty(t, names)
	assert.Contains(t, warned, "ObjectUnreadable: noderetirementevidence/lost")
	assertRefused(t, create(f.attester, f.evidence, evidence), metav1.StatusReasonStoreReadError, "ObjectUnreadable: noderetirementevidence/lost")
}

func TestNobodyCanHideAnObjectBehindTheLabelOfAnUnreadableOne(t *testing.T) {
	f := newFixture(t)
	profile := newProfile("p")
	profile.Labels = map[string]string{"node.brewlet.sh/unreadable": ""}
	assertRefused(t, create(f.admin, f.profiles, profile), metav1.StatusReasonInvalid, "reserved for the server")
}

func TestAMalformedResourceVersionIsTheClientsError(t *testing.T) {
	f := newFixture(t).restart()
	f.addProfile("p", "p")
	var errs []error
	for _, resource := range []stored.Reader{f.profiles, f.assignments, f.evidence, f.upcoming} {
		ctx, cancel := context.WithCancel(f.admin)
		_, watchErr := resource.Watch(ctx, &internalversion.ListOptions{ResourceVersion: "abc"})
		_, listErr := resource.List(ctx, &internalversion.ListOptions{ResourceVersion: "abc"})
		_, getErr := resource.Get(ctx, "p", &metav1.GetOptions{ResourceVersion: "-1"})
		errs = append(errs, watchErr, listErr, getErr)
		cancel()
	}
	malformed := func(p *v1alpha1.NodeProfile) { p.ResourceVersion = "abc" }
	copied := newProfile("copied", "copied")
	copied.ResourceVersion = "7"
	errs = append(errs, update(f.admin, f.profiles, "p", malformed), update(f.server, f.profileStatus, "p", malformed), create(f.admin, f.profiles, copied))
	for _, err := range errs {
		assertRefused(t, err, metav1.StatusReasonBadRequest, "resource")
	}
}
