package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
)

const cleanupDelay = 2 * time.Minute

var start = time.Unix(1e9, 0)

// pacedMember builds a node from "slot,phase,words", such as "Waiting,Draining,leaving,reason=PodsRunning".
// All of its times are start, but an "early" one last changed an hour before.
func pacedMember(i int, words string) fleet.Member {
	m := member(i, words)
	slot, _, _ := strings.Cut(words, ",")
	a := m.Assignment
	a.Spec.RestartSlot = v1alpha1.RestartSlot(slot)
	_, a.Status.Reason, _ = strings.Cut(words, "reason=")
	if a.Status.Phase != v1alpha1.AssignmentReady && !a.CleanupDue() && slot != "" {
		a.Status.Installed = nil
	}
	a.CreationTimestamp, a.Status.LastTransitionTime = metav1.NewTime(start), metav1.NewTime(start)
	if strings.Contains(words, "early") {
		a.Status.LastTransitionTime = metav1.NewTime(start.Add(-time.Hour))
	}
	if strings.Contains(words, "wanted") {
		m.Eligibility.Profile = profileOf(25)
	}
	return m
}

func pacedPool(limit, nodes string) fleet.Pool {
	pool := fleet.Pool{Profile: profileOf(25)}
	if limit != "" {
		pool.Profile.Spec.Rollout.MaxContainerdRestarts = new(intstr.Parse(limit))
	}
	for i, words := range strings.Fields(nodes) {
		pool.Members = append(pool.Members, pacedMember(i, words))
	}
	return pool
}

func describe(p Pacing) string {
	var changes []string
	for _, assignment := range append(p.Grants, p.Others...) {
		changes = append(changes, assignment.Spec.NodeName+"="+string(assignment.Spec.RestartSlot))
	}
	return strings.Join(changes, " ")
}

func TestPace(t *testing.T) {
	const (
		waits, installed = "Waiting,Claimed ", "Install,Ready "
		drained, cleaned = "Waiting,Draining,leaving ", "Cleanup,Teardown,leaving "
	)
	for name, tc := range map[string]struct{ limit, nodes, want string }{
		"the first goes alone":               {"3", waits + waits + waits, "0=Install"},
		"until it has succeeded":             {"3", "Install,Provisioning " + waits, ""},
		"then the limit applies":             {"2", installed + waits + waits + waits, "1=Install 2=Install"},
		"an earlier success proves nothing":  {"3", "Install,Ready,early " + waits + waits, "1=Install"},
		"nor does an unpaced node's":         {"3", ",Ready " + waits + waits, "1=Install"},
		"nor an install for a cleanup":       {"3", installed + drained + drained, "1=Cleanup"},
		"cleanups follow a cleanup":          {"3", cleaned + drained + drained, "1=Cleanup 2=Cleanup"},
		"the default is a tenth":             {"", installed + strings.Repeat(waits, 28), "1=Install 2=Install"},
		"but at least one":                   {"", installed + waits + waits, "1=Install"},
		"installs and cleanups share it":     {"1", installed + "Cleanup,Cleaning,leaving " + waits, ""},
		"unpaced nodes hold no slot":         {"1", ",Provisioning,joining ,Cleaning,leaving " + waits, "2=Install"},
		"a rollback holds its slot":          {"1", "Install,Failed,reason=ContainerdRestartFailed " + waits, ""},
		"in a cleanup too":                   {"1", "Cleanup,Cleaning,leaving,reason=ContainerdRestartFailed " + drained, ""},
		"so does a containerd that is down":  {"1", "Install,Failed,reason=ContainerdUnavailable " + waits, ""},
		"and a node that went down at work":  {"1", "Install,Provisioning,down " + waits, ""},
		"but not a detached one":             {"1", "Install,Detached " + waits, "1=Install"},
		"another failure gives it back":      {"1", "Install,Failed,reason=ImagePullFailed " + waits, "0=BackingOff"},
		"unless a retry is under way":        {"1", "Install,Failed,unseen,reason=ImagePullFailed " + waits, ""},
		"so does a failed cleanup":           {"1", "Cleanup,Cleaning,leaving,reason=HostError " + drained, "0=BackingOff"},
		"and a refusal":                      {"1", "Install,Claimed,reason=RuntimeUnsupported " + waits, "0=Waiting"},
		"and a node that is down unchanged":  {"1", "Install,Claimed,down " + waits, "0=Waiting"},
		"and one that has a Java pod again":  {"1", "Cleanup,Draining,leaving,reason=PodsRunning", "0=Waiting"},
		"failed nodes go last":               {"1", "BackingOff,Failed,reason=HostError " + waits, "1=Install"},
		"and take turns":                     {"1", "BackingOff,Failed,reason=HostError BackingOff,Failed,early,reason=HostError", "1=Install"},
		"refused and dead nodes get none":    {"1", "Waiting,Claimed,reason=HandlerConflict Waiting,Claimed,down " + waits, "2=Install"},
		"Draining gets one without its pods": {"1", "Waiting,Draining,leaving,reason=PodsRunning Waiting,Ready,leaving " + drained, "2=Cleanup"},
		"but not if it is selected again":    {"1", "Delayed,Draining,leaving,wanted", ""},
		"a delay ends in the queue":          {"1", "Delayed,Draining,leaving Delayed,Draining,leaving", "0=Cleanup 1=Waiting"},
	} {
		pool := pacedPool(tc.limit, tc.nodes)
		pacing := Pace(pool, cleanupDelay, start.Add(time.Hour))
		assert.Equal(t, tc.want, describe(pacing), name)
		for _, changed := range append(pacing.Grants, pacing.Others...) {
			member := pool.Members[slices.IndexFunc(pool.Members, func(m fleet.Member) bool { return m.Name() == changed.Spec.NodeName })]
			assert.Equal(t, []fleet.Group{Paced}, ClassifyPaced(pool.Profile, member), name)
		}
	}
}

func TestAPoolInWhichNobodyWaitsNeedsNoPacing(t *testing.T) {
	pool := pacedPool("", ",Ready Install,Ready Install,Claimed Install,Provisioning Cleanup,Cleaning,leaving")
	assert.Zero(t, pool.Grouped(ClassifyPaced).Len(Paced))
}

func TestACleanupThatHasBeenReleasedStillCountsAsTheFirst(t *testing.T) {
	pool := pacedPool("2", "Waiting,Draining,leaving Waiting,Draining,leaving")
	pool.LastPacedCleanup = start
	assert.Equal(t, "0=Cleanup 1=Cleanup", describe(Pace(pool, cleanupDelay, start)))
}

func TestADelayedCleanupWaitsItsWholeTimeUnlessTheProfileIsDeleted(t *testing.T) {
	pool := pacedPool("", "Delayed,Draining,leaving")
	pacing := Pace(pool, cleanupDelay, start.Add(cleanupDelay))
	assert.Empty(t, describe(pacing))
	assert.Equal(t, start.Add(cleanupDelay+time.Second), pacing.Next)
	assert.Equal(t, "0=Cleanup", describe(Pace(pool, cleanupDelay, pacing.Next)))
	assert.Equal(t, "0=Cleanup", describe(Pace(pool, 0, start)))
	pool.Profile.DeletionTimestamp = new(metav1.NewTime(start))
	assert.Equal(t, "0=Cleanup", describe(Pace(pool, cleanupDelay, start)))
}

func TestAPauseHoldsCleanupsButNotInstalls(t *testing.T) {
	pool := pacedPool("", "Waiting,Draining,leaving Waiting,Claimed")
	pool.Profile.Spec.Rollout.Paused = true
	assert.Equal(t, "1=Install", describe(Pace(pool, cleanupDelay, start)))
}

func TestRetriesComeAtGrowingIntervals(t *testing.T) {
	for failedAfter, delay := range map[time.Duration]time.Duration{0: firstRetry, time.Minute: time.Minute, time.Hour: lastRetry} {
		pool, failed := pacedPool("", "BackingOff,Failed,reason=HostError"), start.Add(failedAfter)
		pool.Members[0].Assignment.Status.LastUpdateTime = metav1.NewTime(failed)
		assert.Equal(t, Pacing{Next: failed.Add(delay)}, Pace(pool, cleanupDelay, failed))
	}
}

func TestOnlyAHolderThatReportsNothingIsSilent(t *testing.T) {
	deadline := start.Add(15 * time.Minute)
	for words, holds := range map[string]bool{
		"Install,Claimed": true, "Install,Provisioning,down": true, "Cleanup,Cleaning,leaving": true,
		",Provisioning": true, ",Ready,unseen": true,
		",Ready": false, ",Failed": false, ",Provisioning,joining": false, ",Provisioning,before": false,
		"Waiting,Claimed": false, "Install,Ready": false, "Waiting,Draining,leaving": false,
	} {
		pool := pacedPool("", words)
		silent, next := Silent(pool.Grouped(Classify), deadline.Add(-time.Second))
		assert.Empty(t, silent, words)
		assert.Equal(t, holds, next.Equal(deadline), words)
		silent, next = Silent(pool.Grouped(Classify), deadline)
		assert.Equal(t, holds, len(silent) == 1, words)
		assert.Zero(t, next, words)
	}
}
