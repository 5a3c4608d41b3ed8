// Package controllers lists every controller. Each is a package under the resource that it
// reconciles, and none imports another.
package controllers

import (
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/node/scaleinhold"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeassignment/hostevents"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeassignment/lifecycle"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeassignment/pacing"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeassignment/rollout"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/daemonset"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/finalizer"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/patching"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/status"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/templatedrift"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/noderetirementevidence/resolution"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/noderetirementevidence/terminations"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/pod/unmanagedjvm"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/runtimeclass"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/upcomingnode/expiry"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/upcomingnode/nodeclaim"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/fleet"
	nodeclient "github.com/brewlet-apiserver/brewlet-apiserver/pkg/generated/clientset/versioned/typed/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/installation"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/jvmindex"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/karpenter"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/karpenter/informer"
)

// Config is what the controllers need besides their manager.
type Config struct {
	Index *fleet.Index
	JVMs  *jvmindex.Index
	Kube  kubernetes.Interface
	// API must be the loopback client.
	API             nodeclient.NodeV1alpha1Interface
	Provisioners    daemonset.Config
	UpcomingNodeTTL time.Duration
	// NodePoolCleanupDelay is how long a cleanup stays in Draining after an edit of nodePool.
	NodePoolCleanupDelay time.Duration
	// RestartWorkloads says that the server has the rights to restart consenting workloads.
	RestartWorkloads bool
}

// Add registers every controller with the manager.
func Add(mgr manager.Manager, c Config) error {
	cache, profiles, namespace := c.Index.Cache(), c.API.NodeProfiles(), c.Provisioners.Namespace
	core := c.Kube.CoreV1()
	recorder := mgr.GetEventRecorder(v1alpha1.GroupName + "/" + installation.Server)
	claims, err := informer.New[*karpenter.NodeClaim](mgr, karpenter.NodeClaims)
	if err != nil {
		return err
	}
	provider, err := nodeclaim.Add(mgr, cache, claims, c.API.NodeStateUpdates())
	if err != nil {
		return err
	}
	// These registrations do not depend on each other.
	return errors.Join(
		expiry.Add(mgr, cache, c.API.UpcomingNodes(), c.UpcomingNodeTTL, provider.Holds),
		lifecycle.Add(mgr, cache, lifecycle.Clients{Core: core, API: c.API, Namespace: namespace}),
		rollout.Add(mgr, c.Index, c.API.NodeAssignments()),
		pacing.Add(mgr, c.Index, c.API.NodeAssignments(), c.NodePoolCleanupDelay),
		hostevents.Add(mgr, cache, recorder),
		scaleinhold.Add(mgr, cache, core.Nodes()),
		daemonset.Add(mgr, c.Index, profiles, c.Provisioners),
		status.Add(mgr, c.Index, profiles, recorder),
		patching.Add(mgr, patching.Config{
			Index: c.Index, JVMs: c.JVMs, Profiles: profiles, Recorder: recorder, Kube: c.Kube, MayRestart: c.RestartWorkloads,
		}),
		templatedrift.Add(mgr, cache, profiles),
		finalizer.Add(mgr, c.Index, profiles, namespace),
		resolution.Add(mgr, cache, c.API),
		terminations.Add(mgr, cache, claims, c.API),
		unmanagedjvm.Add(mgr, c.JVMs, core),
		runtimeclass.Add(mgr),
	)
}
