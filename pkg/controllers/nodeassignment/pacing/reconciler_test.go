package pacing

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/generated/clientset/versioned/fake"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

func newProfile() *v1alpha1.NodeProfile {
	profile := &v1alpha1.NodeProfile{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"}}
	v1alpha1.SetDefaults_NodeProfile(profile)
	return profile
}

func newMember(profile *v1alpha1.NodeProfile, name string, slot v1alpha1.RestartSlot) fleet.Member {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	assignment := membership.NewAssignment(node, profile, v1alpha1.AssignmentClaimed)
	assignment.Spec.RestartSlot = slot
	return fleet.Member{Node: node, Assignment: assignment}
}

func TestASlotThatTheCacheHasNotSeenIsNotGivenAgain(t *testing.T) {
	profile := newProfile()
	a, b := newMember(profile, "a", v1alpha1.SlotWaiting), newMember(profile, "b", v1alpha1.SlotWaiting)
	for name, tc := range map[string]struct {
		cached        []fleet.Member
		storedB, want v1alpha1.RestartSlot
	}{
		"the cache is current":     {[]fleet.Member{a, b}, v1alpha1.SlotWaiting, v1alpha1.SlotInstall},
		"it lacks a grant":         {[]fleet.Member{a, b}, v1alpha1.SlotInstall, v1alpha1.SlotWaiting},
		"it lacks the holder, too": {[]fleet.Member{a}, v1alpha1.SlotInstall, v1alpha1.SlotWaiting},
	} {
		store := fake.NewSimpleClientset(a.Assignment, newMember(profile, "b", tc.storedB).Assignment).NodeV1alpha1().NodeAssignments()
		_, err := Reconciler{Assignments: store}.Reconcile(t.Context(), fleet.Pool{Profile: profile, Members: tc.cached}, time.Now())
		require.NoError(t, err, name)
		stored, err := store.Get(t.Context(), "a", metav1.GetOptions{})
		require.NoError(t, err, name)
		assert.Equal(t, tc.want, stored.Spec.RestartSlot, name)
	}
}

func TestSlotsAreWrittenFromTheHeadOfTheQueueAndAtOnceOnlyWhereTheLimitIsTheWholePool(t *testing.T) {
	for limit, wantSeconds := range map[string]map[string]int{
		"100%": {"0": 1, "1": 1, "2": 1, "3": 1, "4": 2, "5": 2, "6": 2, "7": 2, "8": 3},
		"50%":  {"0": 1, "1": 2, "2": 3, "3": 4, "4": 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := fleet.Pool{Profile: newProfile()}
			pool.Profile.Spec.Rollout.MaxContainerdRestarts = new(intstr.FromString(limit))
			pool.Members = append(pool.Members, newMember(pool.Profile, "first", v1alpha1.SlotInstall))
			pool.Members[0].Assignment.Status = v1alpha1.NodeAssignmentStatus{
				Phase: v1alpha1.AssignmentReady, Installed: make([]v1alpha1.InstalledRoot, 1),
			}
			for i := range 9 {
				pool.Members = append(pool.Members, newMember(pool.Profile, strconv.Itoa(i), v1alpha1.SlotWaiting))
			}
			store := &slowStore{began: time.Now(), seconds: map[string]int{}}
			_, err := Reconciler{Assignments: store, ConcurrentGrants: 4}.Reconcile(t.Context(), pool, store.began)
			require.NoError(t, err, limit)
			assert.Equal(t, wantSeconds, store.seconds, limit)
			assert.Equal(t, len(wantSeconds), store.writes, limit)
		})
	}
}

// slowStore takes a second for each write, and has no assignment that holds a slot.
type slowStore struct {
	began  time.Time
	mu     sync.Mutex
	writes int
	// seconds says, by node, when its write ended.
	seconds map[string]int
}

func (*slowStore) List(context.Context, metav1.ListOptions) (*v1alpha1.NodeAssignmentList, error) {
	return &v1alpha1.NodeAssignmentList{}, nil
}

func (s *slowStore) Update(_ context.Context, a *v1alpha1.NodeAssignment, _ metav1.UpdateOptions) (*v1alpha1.NodeAssignment, error) {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	s.seconds[a.Spec.NodeName] = int(time.Since(s.began) / time.Second)
	return a, nil
}
