package apiserver

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/capabilityview"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/nodeadoption"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/nodeassignment"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/nodeprofile"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/nodereclaim"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/noderetirementevidence"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/nodestateupdate"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/relay"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/rolloutaction"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/runningjvm"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/upcomingnode"
)

// apiGroup returns every resource that the server serves.
func (s *server) apiGroup(config *genericapiserver.Config) (*genericapiserver.APIGroupInfo, error) {
	getter, authorizer := config.RESTOptionsGetter, config.Authorization.Authorizer
	lock, nodes := s.store.NewLock(), s.kube.CoreV1().Nodes()

	profiles, profileStatus, err := nodeprofile.NewREST(scheme, getter, lock, authorizer)
	if err != nil {
		return nil, err
	}
	provisioner := s.options.provisionerAccount()
	assignments, assignmentStatus, err := nodeassignment.NewREST(scheme, getter, profiles, lock, provisioner)
	if err != nil {
		return nil, err
	}
	profiles.Assignments = assignments
	evidence, evidenceStatus, err := noderetirementevidence.NewREST(scheme, getter, noderetirementevidence.Sources{
		Authorizer: authorizer, Assignments: assignmentStatus, Lock: lock, Nodes: nodes, Fleet: s.index,
	})
	if err != nil {
		return nil, err
	}
	views, err := capabilityview.NewREST(scheme, s.index, s.leadership)
	if err != nil {
		return nil, err
	}
	jvmRelay := relay.Relay{Resource: "running JVMs", Leader: s.leadership, Synced: s.index.Synced}
	jvms, err := runningjvm.NewREST(scheme, s.jvms, jvmRelay)
	if err != nil {
		return nil, err
	}
	upcomingNodes, err := upcomingnode.NewREST(scheme, getter, s.upcomingLimits())
	if err != nil {
		return nil, err
	}

	group := genericapiserver.NewDefaultAPIGroupInfo(v1alpha1.GroupName, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = textOnly{codecs}
	group.VersionedResourcesStorageMap[servedVersion.Version] = map[string]rest.Storage{
		"nodeprofiles":                  profiles,
		"nodeprofiles/status":           profileStatus,
		"nodeprofiles/adoption":         &nodeadoption.REST{Authorizer: authorizer, Profiles: profiles, Assignments: assignments, Nodes: nodes},
		"nodeprofiles/reclaim":          &nodereclaim.REST{Authorizer: authorizer, Assignments: assignments, Nodes: nodes, Fleet: s.index},
		"nodeprofiles/rollout":          &rolloutaction.REST{ProfileStatus: profileStatus},
		"nodeassignments":               assignments,
		"nodeassignments/status":        assignmentStatus,
		"nodeassignments/jvms":          &runningjvm.ReportsREST{Index: s.jvms, Relay: jvmRelay, Fleet: s.index.Cache(), Provisioner: provisioner},
		"noderetirementevidence":        evidence,
		"noderetirementevidence/status": evidenceStatus,
		"capabilityviews":               views,
		"runningjvms":                   jvms,
		"upcomingnodes":                 upcomingNodes,
		"nodestateupdates":              nodestateupdate.NewREST(upcomingNodes),
	}
	return &group, nil
}

// upcomingLimits keeps UpcomingNodes to a small part of the store.
func (s *server) upcomingLimits() upcomingnode.Limits {
	limits := upcomingnode.Limits{Count: upcomingnode.MaxCount, Bytes: upcomingnode.MaxBytes, CheckRoom: s.store.CheckRoom}
	if options := s.options.Storage; options.Embedded() {
		limits.Bytes = min(limits.Bytes, int(options.Quota.Value()/8))
	}
	return limits
}
