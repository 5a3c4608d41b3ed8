package intern

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// ownName takes the place of a hostname label that repeats the Node's name. It is not a valid label value.
const ownName = "<name>"

// NodeLabels returns a Node's labels as a map that like nodes share. Those differ only in their hostname
// label, so the map leaves its value out. Use NodeLabel to read a label that might be that one, and
// WholeNodeLabels before the map is matched against a selector or leaves the process.
func NodeLabels(node *corev1.Node) map[string]string {
	labels := make(map[string]string, len(node.Labels))
	for key, value := range node.Labels {
		if key == corev1.LabelHostname && value == node.Name {
			value = ownName
		}
		labels[String(key)] = String(value) // for the nodes that have another label of their own
	}
	return Map(labels)
}

// NodeLabel returns one label of a Node, whether or not its labels are from NodeLabels.
func NodeLabel(node *corev1.Node, key string) string {
	if value := node.Labels[key]; value != ownName {
		return value
	}
	return node.Name
}

// WholeNodeLabels undoes NodeLabels for the Node with a name.
func WholeNodeLabels(labels map[string]string, name string) map[string]string {
	if labels[corev1.LabelHostname] != ownName {
		return labels
	}
	labels = maps.Clone(labels)
	labels[corev1.LabelHostname] = name
	return labels
}
