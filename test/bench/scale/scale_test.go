package scale_test

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/rig"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/framework/stats"
)

const (
	manyNodes = 5000
	// idleFor is longer than a drift check's interval.
	idleFor = 45 * time.Second
	// heartbeatRate is three times what 5,000 kubelets send by default.
	heartbeatRate = 50
)

var rounds = flag.Int("rounds", 3, "How often to provision 500 and 5,000 nodes.")

func BenchmarkFiveThousandNodes(b *testing.B) {
	klog.SetLogger(klog.Logger{}) // of thousands of provisioners

	var large *fleet
	var stopProvisioners func()
	var ratios []float64
	var peak float64
	for range *rounds {
		if large != nil {
			stopProvisioners()
			large.Halt()
		}
		medium := startFleet(b)
		stop := medium.place()
		forMedium := medium.provision(manyNodes / 10)
		stop()
		medium.Halt()

		large = startFleet(b)
		stopProvisioners = large.place()
		var profiling sync.WaitGroup
		profiling.Go(func() { large.saveProfile("provisioning-cpu", "profile?seconds=55") })
		forLarge := large.provision(manyNodes)
		profiling.Wait()
		ratios, peak = append(ratios, float64(forLarge)/float64(forMedium)), max(peak, large.resident())
		note("One round", "%v against %v; peak resident %.0f MiB", forLarge.Round(time.Millisecond), forMedium.Round(time.Millisecond), large.resident())
	}
	atMost(b, "Time to Ready, 5,000 nodes against 500", stats.Median(ratios), 10.5, "the median of %.1f", ratios)
	atMost(b, "Node and assignment writes per provisioned node", large.writes("nodeassignments", "nodes")/manyNodes, 8, "failed requests included")

	large.measureIdle()
	atMost(b, "Peak resident MiB with every provisioner running", max(peak, large.resident()), 270,
		"the highest of the processes that provisioned them; now %s", large.residentParts())
	large.saveProfile("running-heap", "heap?gc=1")

	small := startFleet(b)
	defer small.place()()
	small.provision(10)
	compare(b, "Dry-run pod create, 5,000 nodes against 10", 1.2, 1000, small, large, func(f *fleet, _ int) time.Duration {
		took, err := f.admit()
		require.NoError(b, err)
		return took
	})
	compare(b, "Changed assignment to action, 5,000 nodes against 10", 2, 20, small, large, (*fleet).timeToAct)
	compare(b, "Node created to placed, 5,000 nodes against 10", 1.5, 100, small, large, func(f *fleet, round int) time.Duration {
		name := fmt.Sprint("joiner-", round)
		took := f.claim(name)
		joiner := f.Node(b, name)
		f.DeleteNode(b, joiner) // so that the fleets keep their sizes
		f.AwaitPhase(b, joiner, v1alpha1.AssignmentDetached)
		return took
	})

	large.measureRestart()
	stopProvisioners()
	large.measureUnrelatedPods()
}

// measureIdle counts our writes while nothing happens but heartbeats.
func (f *fleet) measureIdle() {
	before := -1.0
	require.Eventually(f.b, func() bool { // until the last Event of the provisioning has been sent
		last := before
		before = f.writes("", "")
		return before == last
	}, patience, 2*time.Second)
	beats := f.beat()
	atMost(f.b, "Writes while idle", f.writes("", "")-before, 0, "over %d heartbeats", beats)
}

// beat sends heartbeats for a while, and returns how many.
func (f *fleet) beat() (beats int) {
	ctx, cancel := context.WithTimeout(f.b.Context(), idleFor)
	defer cancel()
	for limiter := rate.NewLimiter(heartbeatRate, 1); limiter.Wait(ctx) == nil; beats++ {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
		_, err := f.kube.CoreV1().Nodes().Patch(f.b.Context(), nodeName(beats%manyNodes), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		require.NoError(f.b, err)
	}
	return beats
}

// timeToAct provisions one more node and retires it. It returns the time from the change of its assignment
// until its provisioner has withdrawn the labels.
func (f *fleet) timeToAct(round int) time.Duration {
	ctx, cancel := context.WithTimeout(f.b.Context(), patience)
	defer cancel()
	name, nodes := fmt.Sprint(workedPrefix, "probe-", round), f.kube.CoreV1().Nodes()
	f.claim(name)
	node := f.Node(f.b, name)
	f.AwaitPhase(f.b, node, v1alpha1.AssignmentReady)
	changed := when(ctx, f.b, f.API.NodeAssignments(), string(node.UID), (*v1alpha1.NodeAssignment).CleanupDue)
	acted := when(ctx, f.b, nodes, name, func(node *corev1.Node) bool { return !capability.Ready(node) })

	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}}}`, v1alpha1.LabelRetire)
	_, err := nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(f.b, err)
	took := (<-acted).Sub(<-changed)
	require.NoError(f.b, ctx.Err())
	f.AwaitPhase(f.b, node, v1alpha1.AssignmentTeardown)
	f.DeleteNode(f.b, node) // so that the fleets keep their sizes
	return took
}

// when delivers the time at which a watch shows the named object to meet a condition.
func when[T runtime.Object](ctx context.Context, b *testing.B, client rig.Watcher, name string, met func(T) bool) <-chan time.Time {
	watcher, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	require.NoError(b, err)
	<-watcher.ResultChan() // The watch has begun once it has sent the present state.
	at := make(chan time.Time, 1)
	go func() {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(T); ok && met(object) {
				break
			}
		}
		at <- time.Now()
	}()
	return at
}

// measureRestart kills the server, and looks at the one that starts on the full store beside the running provisioners.
func (f *fleet) measureRestart() {
	f.Servers[0].Kill()
	require.NoError(f.b, f.Servers[0].Start(f.b.Context()))
	var admissions samples
	var failed float64
	for range 1000 {
		took, err := f.admit()
		if admissions = append(admissions, took); err != nil {
			failed++
		}
	}
	atMost(f.b, "Failed admissions after a restart", failed, 0, "of %d: median %v, 99th percentile %v",
		len(admissions), admissions.quantile(0.5), admissions.quantile(0.99))
	f.beat()
	atMost(f.b, "Peak resident MiB after a restart", f.resident(), 270, "through %v of heartbeats; now %s", idleFor, f.residentParts())
	f.saveProfile("restarted-heap", "heap?gc=1")
}

func (f *fleet) measureUnrelatedPods() {
	const pods = 10000
	// These are built on the first request, which kube-apiserver sends up to a minute after a restart.
	f.fromServer("/openapi/v2")
	f.fromServer("/openapi/v3/apis/" + v1alpha1.SchemeGroupVersion.String())
	before := f.liveHeap()
	f.inParallel(pods, func(ctx context.Context, i int) error {
		_, err := f.kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i)},
			Spec:       corev1.PodSpec{NodeName: nodeName(i % manyNodes), Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app"}}},
		}, metav1.CreateOptions{})
		return err
	})
	after := f.liveHeap()
	atMost(f.b, "Live heap with 10,000 unrelated pods against none", after/before, 1.01, "%.1f MiB against %.1f MiB", after, before)
}
