package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

func TestTheViewOfANodeThatWaitsSaysSo(t *testing.T) {
	for _, tc := range []struct {
		intent   v1alpha1.Intent
		phase    v1alpha1.AssignmentPhase
		slot     v1alpha1.RestartSlot
		reported string
		want     string
	}{
		{"Provision", "Claimed", "Waiting", "", "^Pending WaitingForSlot the install waits"},
		{"Provision", "Claimed", "Install", "", "^Pending WorkerPending"},
		{"Provision", "Failed", "BackingOff", "ImagePullFailed", "^Failed ImagePullFailed .*the next try waits"},
		{"Cleanup", "Draining", "Waiting", "", "^Retiring WaitingForSlot the cleanup waits"},
		{"Cleanup", "Draining", "Delayed", "", "^Retiring CleanupDelayed .*revert it"},
		{"Cleanup", "Draining", "Delayed", "PodsRunning", "^Retiring PodsRunning .*revert it"},
		{"Cleanup", "Cleaning", "Cleanup", "", "^Retiring  $"},
	} {
		assignment := newAssignment("n", "a", tc.phase)
		assignment.Spec.Intent, assignment.Spec.RestartSlot = tc.intent, tc.slot
		assignment.Status.Reason, assignment.Status.Installed = tc.reported, nil
		status := nodeView(Member{Node: newNode("n", "a"), Assignment: assignment}).Status
		assert.Regexp(t, tc.want, string(status.Phase)+" "+status.Reason+" "+status.Message)
	}
}

func TestAPoolRemembersItsLastPacedCleanup(t *testing.T) {
	cleaned := func(node string, slot v1alpha1.RestartSlot, at int64) *v1alpha1.NodeAssignment {
		return with(newAssignment(node, "a", v1alpha1.AssignmentTeardown), func(a *v1alpha1.NodeAssignment) {
			a.Spec.RestartSlot, a.Status.LastTransitionTime = slot, metav1.Unix(at, 0)
		})
	}
	index := indexOf(t, newProfile("a"), cleaned("paced", v1alpha1.SlotCleanup, 10), cleaned("retired", "", 20))
	for uid, host := range index.hosts {
		index.replace(uid, host, nil)
	}
	pool, _ := index.Pool("a")
	assert.Empty(t, pool.Members)
	assert.EqualValues(t, 10, pool.LastPacedCleanup.Unix())
}
