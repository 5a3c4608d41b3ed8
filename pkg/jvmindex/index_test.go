package jvmindex

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/metrics"
)

// fixture is an index over a fleet of one profile, whose JDK 21 has the digest "new".
type fixture struct {
	*Index
	time        *testingclock.FakePassiveClock
	profile     *v1alpha1.NodeProfile
	assignments map[types.UID]*v1alpha1.NodeAssignment
	nodeObjects map[types.UID]*corev1.Node
	notify      func(types.UID)
}

func (f *fixture) Assignment(uid types.UID) *v1alpha1.NodeAssignment { return f.assignments[uid] }
func (f *fixture) Profile(string) *v1alpha1.NodeProfile              { return f.profile }
func (f *fixture) NodeWithUID(uid types.UID) *corev1.Node            { return f.nodeObjects[uid] }
func (f *fixture) OnHostChange(notify func(types.UID))               { f.notify = notify }

func newFixture(nodes ...string) *fixture {
	f := &fixture{time: testingclock.NewFakePassiveClock(time.Now()), profile: &v1alpha1.NodeProfile{}, assignments: map[types.UID]*v1alpha1.NodeAssignment{}}
	f.profile.Spec.JDKs = []v1alpha1.JDK{{Feature: 21, Source: v1alpha1.JDKSource{Image: "jdk@new"}}}
	f.Index = New(f, f.time)
	for _, name := range nodes {
		f.setPhase(name, v1alpha1.AssignmentReady)
	}
	return f
}

func (f *fixture) setPhase(node string, phase v1alpha1.AssignmentPhase) {
	a := &v1alpha1.NodeAssignment{Status: v1alpha1.NodeAssignmentStatus{Phase: phase, Installed: make([]v1alpha1.InstalledRoot, 1)}}
	a.Spec.NodeName, a.Spec.NodeUID, a.Spec.ProfileName = node, types.UID(node), "java"
	f.assignments[a.Spec.NodeUID] = a
	f.notify(a.Spec.NodeUID)
}

func (f *fixture) pass(d time.Duration) { f.time.SetTime(f.time.Now().Add(d)) }

func (f *fixture) rows() (rows []string) {
	for jvm := range f.From(Key{}) {
		rows = append(rows, fmt.Sprint(jvm.Name, " ", jvm.Spec.NodeName, " ", jvm.Status.State))
	}
	return rows
}

type jvms = []v1alpha1.ReportedJVM

func jvm(pod, digest, reason string) v1alpha1.ReportedJVM {
	return v1alpha1.ReportedJVM{
		Pod: v1alpha1.PodReference{Namespace: "shop", Name: pod}, Container: "app",
		ObservedJVM: v1alpha1.ObservedJVM{Feature: 21, Version: "21.0." + pod, Digest: digest, Reason: reason},
	}
}

func TestAStateFollowsTheProfileWithNoNewReport(t *testing.T) {
	f := newFixture("n")
	f.Put("n", jvms{jvm("b", "old", ""), jvm("a", "new", ""), jvm("c", "", v1alpha1.ReasonContainerNotNamed), jvm("d", "", v1alpha1.ReasonContainerUnreadable)})
	require.Equal(t, []string{"a.app n Current", "b.app n Stale", "c.app n Unmanaged", "d.app n Unknown"}, f.rows())
	assert.Equal(t, map[metrics.JVMGroup]int{
		{State: "Current"}: 0, {State: "Candidate"}: 0, {State: "Stale"}: 0, {State: "Unmanaged"}: 0, {State: "Unknown"}: 0,
		{State: "Current", Version: "21.0.a", Profile: "java"}: 1, {State: "Stale", Version: "21.0.b", Profile: "java"}: 1,
		{State: "Unmanaged", Profile: "java"}: 1, {State: "Unknown", Profile: "java"}: 1,
	}, f.Stats().JVMs)

	f.profile.Spec.JDKs[0].Source.Image = "jdk@old"
	assert.Equal(t, []string{"a.app n Stale", "b.app n Current"}, f.rows()[:2])
	f.profile.Spec.JDKs[0].Feature = 17
	assert.Equal(t, "b.app n Stale", f.rows()[1], "the image is declared, but only for another of its JDKs")
	f.Put("n", jvms{jvm("c", "new", "")})
	assert.Equal(t, []string{"c.app n Stale"}, f.rows())
}

func TestSilenceIsNeverCurrent(t *testing.T) {
	f := newFixture("n", "mute")
	assert.Equal(t, []string{"mute", "n"}, f.Unreported())
	assert.Nil(t, f.Renew("n"), "a server that has restarted has nothing to renew")

	f.Put("n", jvms{jvm("a", "new", "")})
	f.pass(29 * time.Second)
	require.Len(t, f.Renew("n").JVMs, 1)
	f.pass(29 * time.Second)
	assert.Equal(t, []string{"a.app n Current"}, f.rows())
	assert.Equal(t, []string{"mute"}, f.Unreported())

	f.pass(time.Second)
	assert.Equal(t, []string{"a.app n Unknown"}, f.rows())
	assert.Equal(t, v1alpha1.ReasonNodeNotReporting, f.OfPod("shop", "a")[0].Status.Reason)
	assert.Equal(t, 2, f.Stats().UnreportedNodes)

	f.setPhase("n", v1alpha1.AssignmentDetached)
	f.setPhase("mute", v1alpha1.AssignmentCleaning)
	assert.Nil(t, f.Put("n", jvms{jvm("a", "new", "")}))
	assert.Empty(t, f.rows())
	assert.Empty(t, f.Unreported())
}

func TestANodeThatTakesJavaPodsIsNeverPassedOver(t *testing.T) {
	f := newFixture("draining")
	f.nodeObjects = map[types.UID]*corev1.Node{}
	for _, name := range []string{"baked", "ownerless"} {
		f.nodeObjects[types.UID(name)] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"brewlet.sh/runtime": "ready"}}}
	}
	f.notify("ownerless")
	f.setPhase("baked", v1alpha1.AssignmentClaimed)
	f.assignments["draining"].Status = v1alpha1.NodeAssignmentStatus{Phase: v1alpha1.AssignmentCleaning, Reason: v1alpha1.ReasonPodsRunning}
	f.notify("draining")
	assert.Equal(t, []string{"baked", "draining", "ownerless"}, f.Unreported())

	for uid, node := range f.nodeObjects {
		node.Labels = nil
		f.notify(uid)
	}
	assert.Equal(t, []string{"draining"}, f.Unreported())
}

func TestALargeFleetRenewsLessOften(t *testing.T) {
	f := newFixture("n")
	assert.EqualValues(t, 10, f.Put("n", nil).RenewAfterSeconds)
	for i := range 5000 {
		f.setPhase(fmt.Sprint(i), v1alpha1.AssignmentReady)
	}
	assert.EqualValues(t, 100, f.Renew("n").RenewAfterSeconds)
	f.pass(200 * time.Second)
	assert.NotContains(t, f.Unreported(), "n")
}

func TestNodesThatAreJoiningCountTowardsTheFleetAndThoseThatHaveGoneDoNot(t *testing.T) {
	f := newFixture("n")
	setAll := func(phase v1alpha1.AssignmentPhase) {
		for i := range 1000 {
			uid := types.UID(fmt.Sprint(i))
			f.assignments[uid] = &v1alpha1.NodeAssignment{Status: v1alpha1.NodeAssignmentStatus{Phase: phase}}
			f.notify(uid)
		}
	}
	setAll(v1alpha1.AssignmentClaimed)
	assert.EqualValues(t, 20, f.Put("n", nil).RenewAfterSeconds)
	assert.Empty(t, f.Unreported())
	setAll(v1alpha1.AssignmentDetached)
	assert.EqualValues(t, 10, f.Renew("n").RenewAfterSeconds)
}

func TestAContainerThatTwoNodesReportIsShownOnceAndNoNodeHidesAnothersBadNews(t *testing.T) {
	f := newFixture("a", "b", "c")
	f.Put("a", jvms{jvm("db", "old", ""), jvm("x", "new", "")})
	f.pass(time.Minute)
	f.Put("b", jvms{jvm("db", "new", "")})
	assert.Equal(t, []string{"db.app b Current", "x.app a Unknown"}, f.rows())
	f.Put("c", jvms{jvm("db", "old", "")})
	assert.Equal(t, []string{"db.app c Stale", "x.app a Unknown"}, f.rows())
	assert.Len(t, f.OfPod("shop", "db"), 1)
}

func TestEachPodThatMissesItsJDKIsAnnouncedOnce(t *testing.T) {
	f := newFixture("n")
	early, late := jvm("early", "", v1alpha1.ReasonContainerNotNamed), jvm("late", "", v1alpha1.ReasonJDKBypassed)
	f.Put("n", jvms{early})
	var announced []string
	f.OnMissedJDK(func(pod v1alpha1.PodReference) { announced = append(announced, pod.Name) })
	f.Put("n", jvms{early, late, jvm("sidecar", "", v1alpha1.ReasonOtherContainerManaged), jvm("fine", "new", "")})
	assert.Equal(t, []string{"early", "late"}, announced)
}
