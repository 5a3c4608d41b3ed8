package rollout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
)

func profileOf(feature int32) *v1alpha1.NodeProfile {
	profile := &v1alpha1.NodeProfile{ObjectMeta: metav1.ObjectMeta{UID: "p", Generation: int64(feature)}}
	profile.Spec.JDKs = []v1alpha1.JDK{{Feature: feature}}
	v1alpha1.SetDefaults_NodeProfile(profile)
	return profile
}

// member builds a node from words such as "old,Ready,down".
func member(i int, words string) fleet.Member {
	has := func(word string) bool { return strings.Contains(words, word) }
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i))}}
	if !has("down") {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	profile := profileOf(25)
	if has("old") {
		profile = profileOf(21)
	}
	assignment := membership.NewAssignment(node, profile, v1alpha1.AssignmentPhase(strings.Split(words, ",")[1]))
	assignment.Spec.Held = has("held")
	assignment.Spec.AlreadyFailing = has("before")
	if has("paced") {
		assignment.Spec.RestartSlot = v1alpha1.SlotBackingOff
	}
	if has("unseen") {
		assignment.Generation++
	}
	if has("leaving") {
		assignment.Spec.Intent = v1alpha1.IntentCleanup
	}
	if !has("joining") {
		assignment.Status.Installed = []v1alpha1.InstalledRoot{{}}
	}
	return fleet.Member{Node: node, Assignment: assignment}
}

func TestDecide(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes, limit, updated string
		paused, stopped       bool
	}{
		"one at a time":                         {nodes: "old,Ready old,Ready", updated: "0"},
		"a node at work holds its slot":         {nodes: "new,Provisioning old,Ready"},
		"so does one that has yet to look":      {nodes: "new,Ready,unseen old,Ready"},
		"a percentage rounds down":              {nodes: "old,Ready old,Ready old,Ready old,Ready old,Ready", limit: "50%", updated: "01"},
		"but never to nothing":                  {nodes: "old,Ready old,Ready", limit: "1%", updated: "0"},
		"a failure stops it":                    {nodes: "new,Failed old,Ready old,Provisioning,joining", stopped: true},
		"one failure of two does not":           {nodes: "new,Failed new,Ready old,Ready old,Ready", limit: "2", updated: "2"},
		"but spares joining nodes, if alone":    {nodes: "new,Failed old,Ready old,Claimed,joining", limit: "3", updated: "1", stopped: true},
		"joining nodes add no slots":            {nodes: "new,Failed old,Ready old,Claimed,joining old,Claimed,joining", limit: "50%", stopped: true},
		"a holder gets the newest":              {nodes: "old,Ready old,Provisioning", updated: "1"},
		"a node that had failed holds none":     {nodes: "old,Ready old,Failed", updated: "10"},
		"nor while it tries the revision":       {nodes: "old,Ready new,Provisioning,before", updated: "0"},
		"nor when that fails too":               {nodes: "old,Ready new,Failed,before old,Claimed,joining", updated: "02"},
		"but another's failure stops it":        {nodes: "old,Ready new,Failed,before new,Failed", stopped: true},
		"a paced first install holds none":      {nodes: "new,Failed,joining,paced old,Ready", updated: "1"},
		"a dead node holds and gets none":       {nodes: "new,Failed,down old,Ready,down old,Ready", updated: "2"},
		"a joining node holds none":             {nodes: "new,Provisioning,joining old,Claimed,joining old,Ready", updated: "21"},
		"a leaving node is left":                {nodes: "old,Draining,leaving old,Ready", updated: "1"},
		"a pause holds even a holder":           {nodes: "old,Failed old,Ready", paused: true},
		"held assignments are released in turn": {nodes: "new,Ready,held new,Ready,held", updated: "0"},
		"but not while they say to clean":       {nodes: "new,Ready,held,leaving"},
		"an equal revision writes nothing":      {nodes: "new,Ready new,Ready"},
	} {
		pool := fleet.Pool{Profile: profileOf(25)}
		pool.Profile.Generation, pool.Profile.Spec.Rollout.Paused = 99, tc.paused
		if tc.limit != "" {
			pool.Profile.Spec.Rollout.MaxUnavailable = new(intstr.Parse(tc.limit))
		}
		for i, words := range strings.Fields(tc.nodes) {
			pool.Members = append(pool.Members, member(i, words))
		}
		updated := ""
		for _, assignment := range Decide(pool.Grouped(Classify)) {
			updated += assignment.Spec.NodeName
			assert.Equal(t, pool.Profile.Revision(), assignment.Spec.Revision, name)
			assert.False(t, assignment.Spec.Held, name)
		}
		assert.Equal(t, tc.updated, updated, name)
		assert.Equal(t, tc.stopped, Stopped(pool.Grouped(Classify)), name)
	}
}

func TestARevisionRecordsWhoWasFailingAndLetsAFailedInstallTryAgain(t *testing.T) {
	for words, want := range map[string]string{
		"old,Failed":               "true ",
		"old,Provisioning,before":  "true ",
		"old,Ready,before":         "false ",
		"old,Provisioning":         "false ",
		"old,Ready,paced":          "false ",
		"old,Failed,joining,paced": "true Waiting",
	} {
		spec := Decide(fleet.Pool{Profile: profileOf(25), Members: []fleet.Member{member(0, words)}}.Grouped(Classify))[0].Spec
		assert.Equal(t, want, fmt.Sprintf("%t %s", spec.AlreadyFailing, spec.RestartSlot), words)
	}
}

func TestANewNodeGetsWhatLastWorkedOnlyWhileThisGenerationIsStopped(t *testing.T) {
	profile, working := profileOf(25), profileOf(21).Revision()
	profile.Status.LastWorking = &working
	assert.Equal(t, profile.Revision(), ForNewNode(profile))
	profile.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionDegraded, Reason: v1alpha1.ReasonRolloutStopped, ObservedGeneration: 25}}
	assert.Equal(t, working, ForNewNode(profile))
	profile.Generation++
	assert.Equal(t, profile.Revision(), ForNewNode(profile))
}
