package api_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/rig"
)

// The server's cache leaves the hostname label's value out, so that like nodes share their labels.
func TestAPoolOfHostnamesIsProvisionedAndItsViewsShowThem(t *testing.T) {
	t.Parallel()
	const name = "by-hostname"
	profile := r.Profile(name)
	profile.Spec.NodePool.Key = corev1.LabelHostname
	r.Create(t, profile)
	r.JoinReady(t, rig.Machine(name, "of-no-profile"))
	labels := r.Node(t, name).Labels
	require.Equal(t, name, labels[corev1.LabelHostname])
	assert.Equal(t, labels, r.AwaitView(t, name, v1alpha1.ViewReady).Spec.Labels)

	views, only := r.API.CapabilityViews(), metav1.ListOptions{FieldSelector: "metadata.name=node." + name}
	list, err := views.List(t.Context(), only)
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	assert.Equal(t, labels, list.Items[0].Spec.Labels)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	watcher, err := views.Watch(ctx, only)
	require.NoError(t, err)
	awaitEvent := func(wanted watch.EventType) {
		for event := range watcher.ResultChan() {
			require.IsType(t, &v1alpha1.CapabilityView{}, event.Object)
			assert.Equal(t, name, event.Object.(*v1alpha1.CapabilityView).Spec.Labels[corev1.LabelHostname], event.Type)
			if event.Type == wanted {
				return
			}
		}
		t.Fatalf("the watch ended without the event %s", wanted)
	}
	awaitEvent(watch.Added)
	r.Run(t, "label", "node", name, "example.com/changed=true")
	awaitEvent(watch.Modified)
	r.DeleteNode(t, r.Node(t, name))
	awaitEvent(watch.Deleted)
}
