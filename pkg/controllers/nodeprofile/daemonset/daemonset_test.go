package daemonset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
)

func newProfile() *v1alpha1.NodeProfile {
	return &v1alpha1.NodeProfile{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "0123456789"}}
}

func TestAChangeOfInventoryOrPoolLeavesTheProvisionersAlone(t *testing.T) {
	profile := newProfile()
	before := daemonSet(profile, nil, Config{})
	assert.Equal(t, "provisioner-p-01234567", *before.Name)

	profile.Spec.JDKs, profile.Spec.NodePool.Names = []v1alpha1.JDK{{Feature: 21}}, []string{"a"}
	profile.Spec.Tolerations, profile.Spec.Registry.Proxy = []corev1.Toleration{{Key: "a"}}, "http://proxy.example.com"
	assert.Equal(t, before, daemonSet(profile, nil, Config{}))
}

func TestOnlyTheCredentialsOfASecretReachTheProvisioner(t *testing.T) {
	sources := daemonSet(newProfile(), sets.New("hub"), Config{}).Spec.Template.Spec.Volumes[1].Projected.Sources
	require.Len(t, sources, 1)
	secret := sources[0].Secret
	require.Len(t, secret.Items, 1)
	assert.Equal(t, []string{"hub", ".dockerconfigjson", "hub.json"}, []string{*secret.Name, *secret.Items[0].Key, *secret.Items[0].Path})
}

func TestEverySecretThatANodeMayPullWithIsNeeded(t *testing.T) {
	naming := func(secret string) v1alpha1.RegistryConfig {
		return v1alpha1.RegistryConfig{PullSecrets: []corev1.LocalObjectReference{{Name: secret}}}
	}
	member := func(owner types.UID, phase v1alpha1.AssignmentPhase, secret string) fleet.Member {
		assignment := &v1alpha1.NodeAssignment{}
		assignment.Spec.NodeUID = types.UID(secret)
		assignment.Spec.ProfileUID, assignment.Spec.Registry, assignment.Status.Phase = owner, naming(secret), phase
		return fleet.Member{Assignment: assignment}
	}
	profile := newProfile()
	profile.Spec.Registry, profile.Status.LastWorking = naming("current"), &v1alpha1.Revision{Registry: naming("working")}
	assert.Equal(t, sets.New("current", "working", "outdated"), neededSecrets(profile, fleet.Pool{Profile: profile, Members: []fleet.Member{
		{Node: &corev1.Node{}},
		member(profile.UID, v1alpha1.AssignmentReady, "outdated"),
		member(profile.UID, v1alpha1.AssignmentDetached, "gone"),
		member("another", v1alpha1.AssignmentReady, "theirs"),
	}}.Grouped(bySecret)))
}

func TestAnUnusedSecretGoesOnlyWhenTheProvisionersRestartAnyway(t *testing.T) {
	profile, config := newProfile(), Config{Image: "v1"}
	applied := desiredDaemonSet(profile, sets.New("old", "new"), config, nil)
	assert.Equal(t, applied, desiredDaemonSet(profile, sets.New("new"), config, applied))

	rotated := desiredDaemonSet(profile, sets.New("new", "newer"), config, applied)
	assert.Equal(t, sets.New("new", "newer"), projectedSecrets(rotated.Spec.Template))
	upgraded := desiredDaemonSet(profile, sets.New("new"), Config{Image: "v2"}, applied)
	assert.Equal(t, sets.New("new"), projectedSecrets(upgraded.Spec.Template))

	applied.Spec.UpdateStrategy = nil
	repaired := desiredDaemonSet(profile, sets.New("new"), config, applied)
	assert.NotNil(t, repaired.Spec.UpdateStrategy)
	assert.Equal(t, applied.Spec.Template, repaired.Spec.Template)
}
