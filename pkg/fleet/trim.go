package fleet

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

// transform prepares an object for the cache: it trims it, and shares what it can with other objects.
func (c *Cache) transform(obj any) (any, error) {
	obj, err := trim(obj)
	switch obj := obj.(type) {
	case *corev1.Node:
		shareNode(obj, c.Node(obj.Name))
	case *corev1.Pod:
		return &provisionerPod{ObjectMeta: obj.ObjectMeta, nodeName: obj.Spec.NodeName}, err
	case *v1alpha1.NodeAssignment:
		return intern.SharedAssignment(obj), err
	}
	return obj, err
}

// shareNode makes a trimmed Node share memory with the other nodes, and with its previous version, which may
// be nil. The index and the views keep that version for as long as nothing changes that they show.
func shareNode(node, previous *corev1.Node) {
	node.Status.Allocatable = intern.Map(node.Status.Allocatable)
	if previous == nil {
		previous = &corev1.Node{}
	}
	if maps.Equal(node.Labels, intern.WholeNodeLabels(previous.Labels, node.Name)) {
		node.Labels = previous.Labels
	} else {
		node.Labels = intern.NodeLabels(node)
	}
	if maps.Equal(node.Annotations, previous.Annotations) {
		node.Annotations = previous.Annotations
	}
}

// trim drops the fields that the server never reads. The largest are managed fields and the images of a Node.
func trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Node:
		return trimNode(obj), nil
	case *corev1.Pod:
		return &corev1.Pod{ObjectMeta: identity(&obj.ObjectMeta), Spec: corev1.PodSpec{NodeName: obj.Spec.NodeName}}, nil
	case *v1alpha1.NodeRetirementEvidence:
		return &v1alpha1.NodeRetirementEvidence{
			ObjectMeta: identity(&obj.ObjectMeta),
			Spec:       v1alpha1.NodeRetirementEvidenceSpec{ProfileName: obj.Spec.ProfileName, HostIdentity: obj.Spec.HostIdentity},
			Status:     v1alpha1.NodeRetirementEvidenceStatus{Phase: obj.Status.Phase, Ignored: obj.Status.Ignored},
		}, nil
	case *v1alpha1.NodeAssignment:
		return obj, nil // It has no managed fields, and may be the watch cache's: a streamed list is transformed twice.
	case metav1.Object:
		obj.SetManagedFields(nil) // an update without managed fields keeps the stored ones
	}
	return obj, nil
}

func identity(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

func trimNode(node *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{
		ObjectMeta: identity(&node.ObjectMeta),
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			Allocatable: node.Status.Allocatable,
			NodeInfo: corev1.NodeSystemInfo{
				SystemUUID: node.Status.NodeInfo.SystemUUID, OperatingSystem: node.Status.NodeInfo.OperatingSystem,
			},
		},
	}
	trimmed.Labels = node.Labels
	for _, key := range []string{
		v1alpha1.AnnotationOwnerName, v1alpha1.AnnotationOwnerNodeUID, v1alpha1.AnnotationAssignment,
		v1alpha1.AnnotationProvisionError, v1alpha1.AnnotationScaleInHold,
	} {
		if value, ok := node.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}
	if membership.KubeletReady(node) {
		trimmed.Status.Conditions = readyConditions
	}
	return trimmed
}

var readyConditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}

// onlyHeartbeat reports whether two trimmed Nodes are equal apart from their resource version.
func onlyHeartbeat(a, b *corev1.Node) bool {
	return a.UID == b.UID && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(&a.Spec, &b.Spec) && equality.Semantic.DeepEqual(&a.Status, &b.Status)
}
