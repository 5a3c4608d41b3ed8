package apiserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	apiopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/features"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/install"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/generated/openapi"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/requestbody"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/registry/requester"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/storage"
)

var (
	servedVersion = v1alpha1.SchemeGroupVersion
	scheme        = install.NewScheme()
	codecs        = serializer.NewCodecFactory(scheme)
)

// watchDrain is the time over which open watches are ended at shutdown.
const watchDrain = 2 * time.Second

// shutdownDelay is how long a replica that is told to stop goes on serving, while callers move to another.
const shutdownDelay = 2 * time.Second

// disableListSnapshots keeps the watch caches from holding a snapshot for each recent write. etcd then serves the
// later pages of a list. The consistency check, which reads every object every five minutes, can do no more
// than log a difference and discard those snapshots.
func disableListSnapshots() error {
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{
		string(features.ListFromCacheSnapshot): false, string(features.DetectCacheInconsistency): false,
	})
}

// genericConfig returns the generic server's configuration, on an open store.
func (o *Options) genericConfig(ctx context.Context, store *storage.Store, host discovery.DiscoveryInterfaceWithContext) (*genericapiserver.RecommendedConfig, error) {
	if err := disableListSnapshots(); err != nil {
		return nil, err
	}
	config := genericapiserver.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.ShutdownWatchTerminationGracePeriod = watchDrain
	config.JSONPatchMaxCopyBytes = requestbody.MaxCopyBytes
	if o.LeaderElect {
		config.ShutdownDelayDuration = shutdownDelay
	}

	// The server's own scheme would publish the internal version as a second name of each kind.
	published := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(published))
	namer := apiopenapi.NewDefinitionNamer(published)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Brewlet", "Brewlet"

	// The plugin would wait forever on an API that clusters before 1.36 do not serve.
	policies, err := host.ServerResourcesForGroupVersionWithContext(ctx, admissionregistrationv1.SchemeGroupVersion.String())
	if err != nil {
		return nil, fmt.Errorf("asking kube-apiserver what it serves: %w", err)
	}
	if !slices.ContainsFunc(policies.APIResources, func(r metav1.APIResource) bool { return r.Name == "mutatingadmissionpolicies" }) {
		o.Generic.Admission.DisablePlugins = append(o.Generic.Admission.DisablePlugins, mutating.PluginName)
	}

	etcd := &o.Generic.Etcd.StorageConfig
	etcd.Prefix, etcd.Transport = store.Prefix, store.Transport
	etcd.Transport.TracerProvider = config.TracerProvider
	if err := o.Generic.ApplyTo(config); err != nil {
		return nil, err
	}
	config.RESTOptionsGetter = store.Guard(config.RESTOptionsGetter)
	return config, requester.AuthorizeProvisionersOnce(&config.Config, o.provisionerAccount())
}

// textOnly leaves protobuf out of negotiation. The types have no such encoding, and clients that
// prefer it, the garbage collector among them, then fall back to JSON.
type textOnly struct{ runtime.NegotiatedSerializer }

func (t textOnly) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(t.NegotiatedSerializer.SupportedMediaTypes()),
		func(info runtime.SerializerInfo) bool { return !info.EncodesAsText })
}
