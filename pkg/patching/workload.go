package patching

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability/request"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

// The kinds that the server restarts.
const (
	KindDeployment  = "Deployment"
	KindStatefulSet = "StatefulSet"
	KindDaemonSet   = "DaemonSet"
)

// Workload is what a rollout needs to know of a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	v1alpha1.WorkloadReference
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Labels          map[string]string
	// Selector selects its pods.
	Selector *metav1.LabelSelector
	// Obstacle is the reason why the server may not or cannot restart it, if there is one.
	Obstacle string
	// Observed means that its controller has seen its spec. RolledOut means that it also has all its
	// pods, each of them updated and available, and no other.
	Observed, RolledOut bool
	// Healthy means that it wants pods, and has that many available.
	Healthy bool
	// Protected means that it keeps old pods until new ones pass a readiness probe.
	Protected bool
	// Template has our annotations of its pod template, and the fields that decide where a pod can land.
	Template *corev1.Pod
}

// Pod is what a rollout needs to know of a workload's pod.
type Pod struct {
	// ObjectMeta has its identity, its timestamps and its annotations.
	metav1.ObjectMeta
	Node string
	// Leaving means that it has ended for good, or is being evicted. Its containers then stop through no fault of theirs.
	Leaving bool
	// Ready has had its value since ReadySince.
	Ready      bool
	ReadySince metav1.Time
	// Crash describes a container that has ended by its own fault. Rebooted means that one ended with its node.
	Crash    string
	Rebooted bool
}

func compareReferences(a, b v1alpha1.WorkloadReference) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func (w *Workload) candidates() []string { return request.Candidates(w.Template.Annotations) }

func (w *Workload) asksFor(digests []string) bool { return len(without(digests, w.candidates())) == 0 }

func (w *Workload) askFor(digests []string) map[string]string {
	return map[string]string{request.AnnotationCandidate: strings.Join(digests, ",")}
}

// restartedAt is when the server last restarted the workload, for any profile.
func (w *Workload) restartedAt() time.Time {
	at, _ := time.Parse(time.RFC3339, w.Template.Annotations[v1alpha1.AnnotationRestartedAt])
	return at
}

func (w *Workload) restartedSince(since metav1.Time) bool { return !w.restartedAt().Before(since.Time) }

// made reports whether a pod comes from the workload's present template, as far as our annotations tell.
func (w *Workload) made(pod Pod) bool {
	same := func(key string) bool { return pod.Annotations[key] == w.Template.Annotations[key] }
	return same(request.AnnotationCandidate) && same(v1alpha1.AnnotationRestartedAt)
}

// mayBeStuck reports whether the workload could be waiting for a broken pod, as a StatefulSet does for ever.
func (w *Workload) mayBeStuck() bool { return w.Kind == KindStatefulSet && !w.RolledOut }

func (w *Workload) canLandOn(node *corev1.Node) bool {
	if node.Spec.Unschedulable && w.Kind != KindDaemonSet {
		return false
	}
	labelled := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: intern.WholeNodeLabels(node.Labels, node.Name)}}
	fits, _ := nodeaffinity.GetRequiredNodeAffinity(w.Template).Match(labelled)
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, w.Template.Spec.Tolerations, repels, true)
	return fits && (!repelled || w.Kind == KindDaemonSet) // A DaemonSet's pods get tolerations that its template lacks.
}

// nextSecond is later than any time that has been written so far. Stored times have whole seconds.
func (p *pass) nextSecond() metav1.Time { return metav1.NewTime(p.now.Add(time.Second)) }

// restartNow returns the edit that restarts a workload, and marks it as restarted since a time.
func (p *pass) restartNow(w *Workload, since metav1.Time) Edit {
	at := slices.MaxFunc([]time.Time{p.now.Time, since.Time}, time.Time.Compare)
	return Edit{w, map[string]string{v1alpha1.AnnotationRestartedAt: at.UTC().Format(time.RFC3339)}}
}
