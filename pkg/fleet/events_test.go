package fleet

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

func TestWhichChangeNotifiesWhichSubscriber(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: "ns", Labels: map[string]string{ProvisionerSelector: "a"}},
		Spec:       corev1.PodSpec{NodeName: "n"},
	}
	evidence := &v1alpha1.NodeRetirementEvidence{ObjectMeta: metav1.ObjectMeta{Name: "e"}}
	evidence.Spec.HostIdentity = v1alpha1.HostIdentity{NodeUID: "old", ProviderID: "test://n"}
	for name, test := range map[string]struct {
		created object
		want    []string
	}{
		"node":                          {newNode("m", "a"), []string{"host m", "pool a"}},
		"profile":                       {newProfile("b"), []string{"host n", "pool b", "profile b"}},
		"assignment":                    {newAssignment("gone", "a", v1alpha1.AssignmentReady), []string{"host gone", "pool a"}},
		"provisioner pod":               {pod, []string{"host n", "pool a"}},
		"evidence for the same machine": {evidence, []string{"host old", "host n", "evidence e"}},
		"upcoming node":                 {newUpcoming("u", "a", v1alpha1.UpcomingLaunched), []string{"upcoming u"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			var seen sync.Map
			note := func(kind string) func(string) { return func(name string) { seen.Store(kind+" "+name, true) } }
			expect := func(notes ...string) {
				eventually(t, func(t *assert.CollectT) {
					for _, want := range notes {
						_, ok := seen.Load(want)
						assert.True(t, ok, want)
					}
				})
				seen.Clear()
			}
			c.cache.OnHostChange(func(uid types.UID) { note("host")(string(uid)) })
			c.cache.OnProfileChange(note("profile"))
			c.cache.OnEvidenceChange(note("evidence"))
			c.cache.Upcoming.OnChange(nil, func(u *v1alpha1.UpcomingNode) { note("upcoming")(u.Name) })
			c.OnPoolChange(note("pool"))
			c.put(t, newProfile("a"))
			expect("profile a", "pool a")
			c.put(t, newNode("n", "a"))
			expect("host n", "pool a")

			c.put(t, test.created)
			expect(test.want...)
		})
	}
}

func TestHostsAreQueuedOnceEachAndNodesInTheOrderOfTheirPool(t *testing.T) {
	objects := []object{newProfile("a"), newAssignment("gone", "a", v1alpha1.AssignmentReady), newAssignment("7", "a", v1alpha1.AssignmentReady)}
	for i := range 20 {
		node := newNode(strconv.Itoa(i), "a")
		if i != 7 {
			node.UID = types.UID(strconv.Itoa(100 - i))
		}
		objects = append(objects, node)
	}
	index := indexOf(t, objects...)
	pool, _ := index.Pool("a")
	require.Len(t, pool.Members, 21)
	var want []types.UID
	for _, member := range pool.Members {
		want = append(want, member.uid())
	}
	assert.Equal(t, want, index.cache.hosts())
}

func TestTrimmingKeepsWhatTheServerReads(t *testing.T) {
	want := with(newNode("n", "a"), addTaint)
	want.Annotations = map[string]string{v1alpha1.AnnotationOwnerName: "a"}
	want.Status = corev1.NodeStatus{
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")},
		NodeInfo:    corev1.NodeSystemInfo{SystemUUID: "uuid", OperatingSystem: "linux"},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}
	managed := []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	full := with(want, func(n *corev1.Node) {
		n.Annotations["other"], n.ManagedFields = "dropped", managed
		n.Status.Images = []corev1.ContainerImage{{SizeBytes: 1}}
		n.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
	})
	for before, after := range map[object]object{
		full: want,
		with(newProfile("a"), func(p *v1alpha1.NodeProfile) { p.ManagedFields = managed }): newProfile("a"),
		&corev1.Pod{Spec: corev1.PodSpec{NodeName: "n", HostPID: true}}:                    &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}},
	} {
		trimmed, err := trim(before)
		require.NoError(t, err)
		assert.Equal(t, after, trimmed)
	}
	assert.True(t, onlyHeartbeat(trimNode(full), want))
	assert.False(t, onlyHeartbeat(with(want, advertise), want))
}
