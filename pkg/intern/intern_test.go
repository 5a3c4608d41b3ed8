package intern

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

func TestEqualStringsShareTheirMemory(t *testing.T) {
	first, second := String(strings.Clone("shared")), String(strings.Clone("shared"))
	assert.Equal(t, "shared", second)
	assert.Same(t, unsafe.StringData(first), unsafe.StringData(second))
}

func TestOnlyRecentStringsAreRemembered(t *testing.T) {
	first := String(strings.Clone("common"))
	for i := range 10000 {
		String(strconv.Itoa(i))
		assert.Same(t, unsafe.StringData(first), unsafe.StringData(String(strings.Clone("common"))))
	}
	assert.Less(t, recentStrings.Len(), 10000)
}

func TestOnlyEqualMapsOfOneTypeAreShared(t *testing.T) {
	type labels map[string]string
	first := Map(map[string]string{"name": t.Name()})
	assert.Equal(t, labels{"name": t.Name()}, Map(labels{"name": t.Name()}))
	assert.Equal(t, map[string]string{"name": "other"}, Map(map[string]string{"name": "other"}))
	assert.Nil(t, Map(labels(nil)))
	assert.NotNil(t, Map(labels{}))

	second := Map(map[string]string{"name": t.Name()})
	first["mark"] = "seen"
	assert.Equal(t, "seen", second["mark"])
}

func TestAnAssignmentKeepsItsValue(t *testing.T) {
	var first v1alpha1.NodeAssignment
	filler := randfill.NewWithSeed(1).NilChance(0)
	filler.Fill(&first.Spec)
	filler.Fill(&first.Status)
	first.Spec.Registry.CABundle = strings.Clone("certificate")
	want, second := first.DeepCopy(), first.DeepCopy()
	second.Spec.Registry.CABundle = strings.Clone("certificate")

	Assignment(&first)
	Assignment(second)
	assert.Equal(t, want, &first)
	assert.Same(t, unsafe.StringData(first.Spec.Registry.CABundle), unsafe.StringData(second.Spec.Registry.CABundle))
}

func TestOnlyAnEqualAssignmentIsShared(t *testing.T) {
	offered := &v1alpha1.NodeAssignment{ObjectMeta: metav1.ObjectMeta{Name: t.Name(), ResourceVersion: "7"}}
	OfferAssignment(offered)
	assert.Same(t, offered, SharedAssignment(offered.DeepCopy()))

	ofAnotherStore := offered.DeepCopy()
	ofAnotherStore.Status.Phase = v1alpha1.AssignmentReady
	assert.Equal(t, ofAnotherStore, SharedAssignment(ofAnotherStore))
}

func TestNodeLabelsLoseNothing(t *testing.T) {
	for _, labels := range []map[string]string{
		{}, {"pool": "n"}, {corev1.LabelHostname: "n", "pool": "n"}, {corev1.LabelHostname: "other"}, {corev1.LabelHostname: ""},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: maps.Clone(labels)}}
		node.Labels = NodeLabels(node)
		assert.Equal(t, labels, WholeNodeLabels(node.Labels, node.Name))
		for _, key := range []string{corev1.LabelHostname, "pool"} {
			assert.Equal(t, labels[key], NodeLabel(node, key))
		}
	}
}
