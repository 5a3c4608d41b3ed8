package patching

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

func TestAHostnameSelectorMatchesTheCachedNodeOfThatName(t *testing.T) {
	pinned := &Workload{Template: &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "n1"}}}}
	for name, want := range map[string]bool{"n1": true, "n2": false} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
		node.Labels = intern.NodeLabels(node)
		assert.Equal(t, want, pinned.canLandOn(node), name)
	}
}
