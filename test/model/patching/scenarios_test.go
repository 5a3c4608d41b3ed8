package patching_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/validation"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability/request"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/patching"
)

type builds = map[string]string

// shop has a canary and one other Deployment, on the build 1.
func shop(t *testing.T) *world {
	w := newWorld(t)
	w.deploy(patching.KindDeployment, "canary", asCanary)
	w.deploy(patching.KindDeployment, "cart")
	return w
}

func (w *world) expect(phase v1alpha1.RolloutPhase, message string) {
	require.Equal(w.t, phase, w.rollout().Phase, "%+v", w.rollout())
	require.Contains(w.t, w.rollout().Message, message)
}

// soaking returns a shop whose canary has just turned ready on the build 2.
func soaking(t *testing.T) *world {
	w := shop(t)
	w.setJDK("2")
	w.rest()
	require.Equal(t, v1alpha1.CanarySoaking, w.rollout().Canaries[0].State)
	return w
}

func TestAGoodBuildPassesEveryPhaseAndWhatCannotBeRestartedIsDeferred(t *testing.T) {
	w := shop(t)
	w.deploy(patching.KindStatefulSet, "db")
	w.deploy(patching.KindDaemonSet, "agent")
	w.deploy(patching.KindDeployment, "legacy", withObstacle(v1alpha1.ReasonNoConsent))
	w.deploy("Job", "report")
	w.deploy("Pod", "scratch")
	w.setJDK("2")
	w.settle()

	var phases []v1alpha1.RolloutPhase
	for _, s := range w.past {
		if rollout := s.profile.Status.Rollout; rollout.Revision == 2 && (len(phases) == 0 || phases[len(phases)-1] != rollout.Phase) {
			phases = append(phases, rollout.Phase)
		}
	}
	assert.Equal(t, []v1alpha1.RolloutPhase{"Staging", "Canary", "Promoting", "Restarting", "Complete"}, phases)
	assert.Equal(t, builds{"canary": "2", "cart": "2", "db": "2", "agent": "2", "legacy": "1", "report": "1", "scratch": "1"}, w.builds())
	assert.EqualValues(t, 3, w.rollout().Restarts.Restarted, "promotion does not restart the canary")
	reasons := map[string]string{}
	for _, deferred := range w.rollout().Restarts.DeferredWorkloads {
		reasons[deferred.Name] = deferred.Reason
	}
	assert.Equal(t, map[string]string{"legacy": "NoConsent", "report": "Job", "scratch": "BarePod"}, reasons)
	assert.Regexp(t, `^d-21 from 21 \(sha256:0+\) to 21 \(sha256:0+\)$`, patching.Change(w.profile.Status.History))

	w.setJDK("1")
	w.expect(v1alpha1.RolloutPromoting, "") // A build that was complete skips the canary.
}

func TestPromotionWaitsForACanarysOldJVMsButNotPastTheDeadline(t *testing.T) {
	for name, then := range map[string]func(w *world, reportOldJVM func()){
		"they end":           func(w *world, _ func()) { w.decide(lag{}) },
		"the deadline comes": func(w *world, reportOldJVM func()) { w.pass(time.Hour); reportOldJVM() },
	} {
		t.Run(name, func(t *testing.T) {
			w := soaking(t)
			withBoth := slices.IndexFunc(w.past, func(s state) bool { return len(s.pods["canary"]) == 2 })
			reportOldJVM := func() { w.decide(lag{jvms: len(w.past) - 1 - withBoth}) }
			w.pass(2 * time.Minute)
			reportOldJVM()
			w.expect(v1alpha1.RolloutCanary, "the old JVMs to end in deployment/canary")
			then(w, reportOldJVM)
			w.expect(v1alpha1.RolloutPromoting, "")
		})
	}
}

func TestABadBuildIsAbortedAndNoOtherEditShipsIt(t *testing.T) {
	w := shop(t)
	w.deploy(patching.KindStatefulSet, "db", asCanary)
	serving := w.pods["canary"][0].Name
	w.setJDK("a")
	w.settle()
	w.expect(v1alpha1.RolloutAborted, "The canary deployment/canary in shop failed: in pod canary-")
	assert.Contains(t, meta.FindStatusCondition(w.profile.Status.Conditions, v1alpha1.ConditionDegraded).Message, "exit code 1")
	assert.Equal(t, builds{"canary": "1", "cart": "1", "db": "1"}, w.builds())
	assert.Equal(t, serving, w.pods["canary"][0].Name, "a Deployment keeps the pod that served throughout")
	assert.Empty(t, w.rollout().Withdrawn)

	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary = nil })
	w.join("n3")
	w.setJDK("1")
	w.settle()
	w.expect(v1alpha1.RolloutComplete, "")
	w.setJDK("a")
	w.settle()
	w.expect(v1alpha1.RolloutAborted, "aborted earlier")
	assert.Equal(t, digestOf("1"), w.catalogs["n3"].JDKs[0].Root)

	renamed := w.profile.DeepCopy()
	renamed.Spec.JDKs[0].Distribution = "e"
	patching.OnEdit(renamed, w.profile, w.now())
	assert.ErrorContains(t, validation.ValidateNoAbortedDigest(renamed, w.profile).ToAggregate(), "this digest was aborted")

	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary = canaryPolicy() })
	require.NoError(t, w.act(v1alpha1.ActionRetry))
	w.expect(v1alpha1.RolloutStaging, "")
}

func TestWhatHappensToASoakingCanary(t *testing.T) {
	t.Run("turning unready for a moment aborts, even while paused", func(t *testing.T) {
		w := soaking(t)
		w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Paused = true })
		w.changePod("canary", func(p *pod) { p.ReadySince = metav1.NewTime(w.now()) })
		w.rest()
		w.expect(v1alpha1.RolloutAborted, "turned unready")
		assert.Equal(t, "1", w.builds()["canary"])
		assert.Empty(t, w.catalogs["n2"].Candidates)
	})
	t.Run("losing its node only restarts the soak", func(t *testing.T) {
		w := soaking(t)
		w.setKubelet("n1", corev1.ConditionUnknown)
		w.changePod("canary", func(p *pod) { p.Ready = false })
		w.rest()
		w.pass(2 * time.Hour)
		w.rest()
		w.setKubelet("n1", corev1.ConditionTrue)
		w.changePod("canary", func(p *pod) { p.Ready, p.Rebooted, p.ReadySince = true, true, metav1.NewTime(w.now()) })
		w.rest()
		w.expect(v1alpha1.RolloutCanary, "Waiting for the canary")
		w.settle()
		w.expect(v1alpha1.RolloutComplete, "")
	})
	t.Run("losing its annotation leaves the decision to a person", func(t *testing.T) {
		w := soaking(t)
		w.annotate("canary", map[string]string{request.AnnotationCandidate: ""})
		w.settle()
		w.expect(v1alpha1.RolloutAwaitingPromotion, "No healthy, consenting canary")
	})
	t.Run("moving to another pool does too", func(t *testing.T) {
		w := soaking(t)
		w.changePod("canary", func(p *pod) { p.Node = "foreign" })
		w.rest()
		w.pass(time.Hour)
		w.rest()
		w.expect(v1alpha1.RolloutAwaitingPromotion, "No healthy, consenting canary")
	})
	t.Run("a second edit replaces the candidate", func(t *testing.T) {
		w := soaking(t)
		w.setJDK("3")
		w.settle()
		assert.Equal(t, builds{"canary": "3", "cart": "3"}, w.builds())
		assert.Equal(t, []string{digestOf("3")}, request.Candidates(w.workloads["canary"].Template.Annotations))
		assert.Equal(t, v1alpha1.OutcomeSuperseded, w.profile.Status.History[1].Outcome)
	})
	t.Run("a silent node blocks promotion, and then Complete", func(t *testing.T) {
		w := soaking(t)
		w.silent.Insert("n2")
		require.NoError(t, w.act(v1alpha1.ActionPromote))
		w.settle()
		w.expect(v1alpha1.RolloutCanary, "a report of the JVMs on n2")
		w.silent.Clear()
		w.step()
		w.silent.Insert("n2")
		w.settle()
		w.expect(v1alpha1.RolloutRestarting, "a report of the JVMs on n2")
	})
}

func TestACanaryThatNeverTurnsReadyAbortsAtItsDeadline(t *testing.T) {
	w := shop(t)
	w.setJDK("a")
	for len(w.pods["canary"]) == 1 {
		w.step()
	}
	w.changePod("canary", func(p *pod) { p.Crash = "" })
	w.settle()
	w.expect(v1alpha1.RolloutCanary, "")
	w.pass(time.Hour)
	w.rest()
	w.expect(v1alpha1.RolloutAborted, "did not roll out and turn ready within 1h")
}

func TestAStatefulSetThatWaitsForALostNodeAbortsNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(patching.KindStatefulSet, "db", asCanary)
	w.setJDK("2")
	w.rest()
	w.setKubelet("n1", corev1.ConditionUnknown)
	w.changePod("db", func(p *pod) { p.Ready, p.Leaving = false, true })
	w.rest()
	w.pass(2 * time.Hour)
	w.rest()
	w.expect(v1alpha1.RolloutCanary, "Waiting for the canary")
}

func TestACanaryKeepsItsPodsThroughTheAbortOfALaterPatch(t *testing.T) {
	w := soaking(t)
	w.settle()
	serving := w.pods["canary"][0].Name
	w.setJDK("a")
	w.settle()
	w.expect(v1alpha1.RolloutAborted, "exit code 1")
	assert.Equal(t, serving, w.pods["canary"][0].Name)
}

func TestACanaryWhoseOwnReleaseIsStuckIsNotTried(t *testing.T) {
	w := shop(t)
	w.annotate("canary", map[string]string{"release": "2"})
	w.roll("canary", "n1")
	w.changePod("canary", func(p *pod) { p.Ready = false })
	w.setJDK("2")
	w.settle()
	w.expect(v1alpha1.RolloutAwaitingPromotion, "No healthy, consenting canary")
	assert.Equal(t, "it was in the middle of another rollout", w.rollout().Canaries[0].Message)
}

func TestARolloutSaysWhenItWaitsOnlyForFailedNodes(t *testing.T) {
	w := shop(t)
	w.broken = "n2"
	w.setJDK("2")
	w.rest()
	require.False(t, w.rollout().NodesFailed, "n2 is only slow")
	failed := w.assignments["n2"].DeepCopy()
	failed.Status.Phase, failed.Status.Reason, failed.Status.ObservedGeneration = v1alpha1.AssignmentFailed, v1alpha1.ReasonImagePullFailed, failed.Generation
	w.putAssignment(failed)
	w.rest()
	w.expect(v1alpha1.RolloutStaging, "staged on n2")
	require.True(t, w.rollout().NodesFailed)
	w.broken = ""
	w.settle()
	assert.False(t, w.rollout().NodesFailed)
}

func TestWithNoHealthyCanaryAPersonDecides(t *testing.T) {
	w := shop(t)
	require.ErrorContains(t, w.act(v1alpha1.ActionPromote), "there is no candidate to promote")
	w.changePod("canary", func(p *pod) { p.Ready = false })
	w.setJDK("2")
	require.ErrorContains(t, w.act(v1alpha1.ActionPromote), "not staged yet")
	w.settle()
	w.expect(v1alpha1.RolloutAwaitingPromotion, "No healthy, consenting canary")
	assert.Equal(t, "it was not healthy before", w.rollout().Canaries[0].Message)
	assert.Equal(t, builds{"canary": "1", "cart": "1"}, w.builds())
	require.NoError(t, w.act(v1alpha1.ActionPromote))
	w.settle()
	w.expect(v1alpha1.RolloutComplete, "")
}

func TestACorrectedSelectorPicksTheCanariesAgain(t *testing.T) {
	w := shop(t)
	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary.Selector.MatchLabels["tier"] = "canray" })
	w.setJDK("2")
	w.settle()
	w.expect(v1alpha1.RolloutAwaitingPromotion, "No healthy, consenting canary")
	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary = canaryPolicy() })
	w.settle()
	w.expect(v1alpha1.RolloutComplete, "")
}

func TestManualPromotionWaitsAndAnotherProfilesDigestStays(t *testing.T) {
	w := shop(t)
	w.annotate("canary", map[string]string{request.AnnotationCandidate: digestOf("9")})
	w.settle()
	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary.Promote = v1alpha1.PromoteManual })
	w.setJDK("2")
	w.settle()
	w.expect(v1alpha1.RolloutAwaitingPromotion, "The canaries have passed")
	require.NoError(t, w.act(v1alpha1.ActionAbort))
	w.settle()
	w.expect(v1alpha1.RolloutAborted, `Aborted by "alice"`)
	assert.Equal(t, []string{digestOf("9")}, request.Candidates(w.workloads["canary"].Template.Annotations))
}

func TestAWorkloadThatDoesNotComeBackStopsTheRestarts(t *testing.T) {
	w := shop(t)
	w.deploy(patching.KindDeployment, "web")
	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary = nil })
	w.setJDK("a")
	w.settle()
	w.pass(time.Hour)
	w.settle()
	w.expect(v1alpha1.RolloutStopped, "deployment/canary in shop did not roll out within 1h")
	assert.Equal(t, "1", w.builds()["web"])

	for _, name := range []string{"canary", "cart"} {
		w.changePod(name, func(p *pod) { p.Ready, p.Crash = true, "" })
	}
	require.NoError(t, w.act(v1alpha1.ActionRetry))
	w.rest()
	assert.Equal(t, "a", w.builds()["web"])
}

func TestAWorkloadWaitsWhileItCouldLandOnANodeWithTheOldBuild(t *testing.T) {
	w := shop(t)
	w.deploy(patching.KindDeployment, "elsewhere", func(workload *patching.Workload) {
		workload.Template.Spec.NodeSelector = map[string]string{"disk": "fast"}
	})
	failing := w.assignments["n2"].DeepCopy()
	failing.Status.Phase, failing.Status.Reason = v1alpha1.AssignmentFailed, v1alpha1.ReasonImagePullFailed
	w.putAssignment(failing)
	w.broken = "n2"
	w.edit(func(spec *v1alpha1.NodeProfileSpec) { spec.Rollout.Canary = nil })
	w.setJDK("2")
	w.settle()
	w.expect(v1alpha1.RolloutRestarting, "the new build to be served by n2")
	assert.Equal(t, builds{"canary": "1", "cart": "1", "elsewhere": "2"}, w.builds())
	w.broken = ""
	w.settle()
	w.expect(v1alpha1.RolloutComplete, "")
}

func TestTheHistoryKeepsAWayBack(t *testing.T) {
	w := shop(t)
	for _, build := range "23456789abcdef" {
		w.setJDK(string(build))
	}
	require.Len(t, w.profile.Status.History, 10)
	assert.EqualValues(t, 1, patching.Previous(w.profile).Revision)
}
