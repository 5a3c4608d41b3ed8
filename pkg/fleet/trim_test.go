package fleet

import (
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

func TestCachedNodesShareOnlyWhatIsEqual(t *testing.T) {
	sized := func(name, cpu string) *corev1.Node {
		node := newNode(name, "a")
		node.Labels[corev1.LabelHostname] = name
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
		return node
	}
	whole := func(node *corev1.Node) *corev1.Node {
		return with(node, func(n *corev1.Node) { n.Labels = intern.WholeNodeLabels(n.Labels, n.Name) })
	}
	c := indexOf(t).cache
	store := func(node *corev1.Node) *corev1.Node {
		want := trimNode(node.DeepCopy())
		cached, err := c.transform(node)
		require.NoError(t, err)
		require.NoError(t, c.nodes.GetStore().Update(cached))
		assert.True(t, onlyHeartbeat(want, whole(cached.(*corev1.Node))), "sharing changed node %s", node.Name)
		return cached.(*corev1.Node)
	}
	address := func(m any) uintptr { return reflect.ValueOf(m).Pointer() }

	first := store(sized("n", "2"))
	assert.Equal(t, address(first.Labels), address(store(sized("n", "2")).Labels))
	like := store(sized("m", "2"))
	assert.Equal(t, address(first.Labels), address(like.Labels))
	assert.Equal(t, address(first.Status.Allocatable), address(like.Status.Allocatable))

	store(with(sized("n", "4"), advertise))
	assert.True(t, onlyHeartbeat(trimNode(sized("n", "2")), whole(first)), "the previous version has changed")
}

// Only the race detector sees a write of the value that was there.
func TestASharedAssignmentIsNotWrittenToWhenItIsTransformedAgain(t *testing.T) {
	offered := with(newAssignment("n", "a", v1alpha1.AssignmentReady), func(a *v1alpha1.NodeAssignment) { a.ResourceVersion = t.Name() })
	intern.OfferAssignment(offered)
	c := indexOf(t).cache
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() { offered.DeepCopy() })

	shared, err := c.transform(offered)
	require.NoError(t, err)
	assert.Same(t, offered, shared)

	intern.OfferAssignment(&v1alpha1.NodeAssignment{ObjectMeta: metav1.ObjectMeta{ResourceVersion: t.Name()}})
	copied, err := c.transform(offered)
	require.NoError(t, err)
	assert.NotSame(t, offered, copied)
	assert.Equal(t, offered, copied)
}

func TestFactsHaveTheProvisionersOfANode(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: "ns", UID: "uid"},
		Spec:       corev1.PodSpec{NodeName: "n"},
	}
	c := startCluster(t)
	c.put(t, newNode("n", "a"))
	c.put(t, with(pod, func(p *corev1.Pod) { p.Labels = map[string]string{ProvisionerSelector: "a"} }))
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, []*corev1.Pod{pod}, c.cache.Facts("n").Provisioners) })

	c.delete(t, pod)
	eventually(t, func(t *assert.CollectT) { assert.Empty(t, c.cache.Facts("n").Provisioners) })
}
