// Package apiserver wires the registry, the fleet index, the webhook and the controllers into one server.
package apiserver

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apiserver/servingcert"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/controllers/nodeprofile/daemonset"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/installation"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/membership"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/storage"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/storage/backup"
)

const defaultPort = 8443

// Options are the server's flags.
type Options struct {
	Generic      *genericoptions.RecommendedOptions
	Storage      *storage.Options
	Backups      *backup.Schedule
	Certificate  *servingcert.Options
	Provisioners daemonset.Config

	ServiceName          string
	RecycledIdentifiers  []string
	RestoreFrom          string
	LeaderElect          bool
	RestartWorkloads     bool
	AdvertiseAddress     net.IP
	KubeAPIQPS           int
	UpcomingNodeTTL      time.Duration
	NodePoolCleanupDelay time.Duration

	// identity is what Complete makes of RecycledIdentifiers.
	identity membership.IdentityRules
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	generic := genericoptions.NewRecommendedOptions("", codecs.LegacyCodec(servedVersion))
	generic.SecureServing.BindPort = defaultPort
	// kube-apiserver has applied priority and fairness to each request that it passes on.
	generic.Features.EnablePriorityAndFairness = false
	generic.EgressSelector = nil
	return &Options{
		Generic:     generic,
		Storage:     storage.NewOptions(),
		Backups:     backup.NewSchedule(),
		Certificate: servingcert.NewOptions(),
		Provisioners: daemonset.Config{
			Namespace: installation.Namespace, ServiceAccount: "brewlet-provisioner",
			// A privileged image must never default to a name that a stranger could publish.
			Image: "localhost/brewlet-provisioner",
		},
		ServiceName:          installation.Server,
		KubeAPIQPS:           200,
		UpcomingNodeTTL:      time.Hour,
		NodePoolCleanupDelay: 2 * time.Minute,
	}
}

// Flags returns the flags, in the sections that --help shows.
func (o *Options) Flags() cliflag.NamedFlagSets {
	var sets cliflag.NamedFlagSets
	fs := sets.FlagSet("brewlet")
	o.Generic.CoreAPI.AddFlags(fs)
	fs.StringVar(&o.Provisioners.Namespace, "namespace", o.Provisioners.Namespace,
		"Namespace of the server's Service and Lease, the provisioners, and pull secrets.")
	fs.StringVar(&o.ServiceName, "service-name", o.ServiceName, "Name of the Service in front of the server.")
	fs.StringVar(&o.Provisioners.Image, "provisioner-image", o.Provisioners.Image, "Image of brewlet-provisioner.")
	fs.StringSliceVar(&o.Provisioners.ImagePullSecrets, "provisioner-image-pull-secrets", nil,
		"Image pull secrets for --provisioner-image.")
	fs.StringVar(&o.Provisioners.ServiceAccount, "provisioner-service-account", o.Provisioners.ServiceAccount,
		"Service account of the provisioners.")
	fs.StringSliceVar(&o.RecycledIdentifiers, "recycled-host-identifiers", nil,
		"Node identifiers to ignore because the platform reuses or clones them: providerID, systemUUID, or both.")
	fs.DurationVar(&o.UpcomingNodeTTL, "upcoming-node-ttl", o.UpcomingNodeTTL,
		"How long to keep an UpcomingNode after its last change, unless its NodeClaim still exists.")
	fs.DurationVar(&o.NodePoolCleanupDelay, "node-pool-cleanup-delay", o.NodePoolCleanupDelay,
		"How long a node stays in Draining after an edit of a profile's nodePool, so that a mistake can be reverted.")
	fs.BoolVar(&o.RestartWorkloads, "restart-workloads", false,
		"Restart consenting workloads as canaries and onto a new JDK build. The chart's restarts.enabled sets this, and grants the rights.")
	fs.BoolVar(&o.LeaderElect, "leader-elect", false,
		"Run the controllers only while holding a Lease. Defaults to true with --etcd-servers.")
	fs.IPVar(&o.AdvertiseAddress, "advertise-address", nil,
		"Address at which other replicas reach this one. Defaults to --bind-address, or the address of the default interface.")
	fs.IntVar(&o.KubeAPIQPS, "kube-api-qps", o.KubeAPIQPS,
		"Maximum requests per second from the controllers to kube-apiserver. The burst limit is twice this value.")

	fs = sets.FlagSet("storage")
	o.Storage.AddFlags(fs)
	o.Backups.AddFlags(fs)
	fs.StringVar(&o.RestoreFrom, "restore-from", "", "Snapshot to restore before serving, if the store is empty.")
	fs.DurationVar(&o.Generic.Etcd.StorageConfig.CompactionInterval, "etcd-compaction-interval", o.Generic.Etcd.StorageConfig.CompactionInterval,
		"How often etcd's history is compacted. 0 disables compaction by this server. Unless it is set, the embedded etcd is also compacted after many writes.")

	fs = sets.FlagSet("serving")
	o.Generic.SecureServing.AddFlags(fs)
	o.Certificate.AddFlags(fs)
	o.Generic.Authentication.AddFlags(sets.FlagSet("authentication"))
	o.Generic.Authorization.AddFlags(sets.FlagSet("authorization"))
	o.Generic.Admission.AddFlags(sets.FlagSet("admission"))
	o.Generic.Audit.AddFlags(sets.FlagSet("auditing"))
	fs = sets.FlagSet("features")
	o.Generic.Features.AddFlags(fs)
	o.Generic.Traces.AddFlags(fs)
	return sets
}

// Complete fills in the defaults that depend on other flags.
func (o *Options) Complete(parsed *pflag.FlagSet) (err error) {
	if !parsed.Changed("leader-elect") {
		o.LeaderElect = !o.Storage.Embedded()
	}
	if o.Storage.Embedded() && !parsed.Changed("etcd-compaction-interval") {
		o.Storage.CompactHistory, o.Generic.Etcd.StorageConfig.CompactionInterval = true, 0
	}
	kubeconfig := o.Generic.CoreAPI.CoreAPIKubeconfigPath
	if o.Generic.Authentication.RemoteKubeConfigFile == "" {
		o.Generic.Authentication.RemoteKubeConfigFile = kubeconfig
	}
	if o.Generic.Authorization.RemoteKubeConfigFile == "" {
		o.Generic.Authorization.RemoteKubeConfigFile = kubeconfig
	}
	if o.LeaderElect && o.AdvertiseAddress == nil {
		if o.AdvertiseAddress, err = o.Generic.SecureServing.DefaultExternalAddress(); err != nil {
			return fmt.Errorf("give --advertise-address; none could be found: %w", err)
		}
	}
	if o.identity, err = membership.ParseIdentityRules(o.RecycledIdentifiers); err != nil {
		return fmt.Errorf("--recycled-host-identifiers: %w", err)
	}
	return nil
}

func (o *Options) provisionerAccount() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Provisioners.Namespace, Name: o.Provisioners.ServiceAccount}
}

// Validate reports every flag that is wrong.
func (o *Options) Validate() error {
	errs := []error{o.Storage.Validate(), o.Backups.Validate()}
	generic := *o.Generic
	generic.Etcd = nil // it is filled in once the store is open
	errs = append(errs, generic.Validate()...)
	check := func(flag, value string, problems []string) {
		if len(problems) > 0 {
			errs = append(errs, fmt.Errorf("--%s %q: %s", flag, value, strings.Join(problems, "; ")))
		}
	}
	check("namespace", o.Provisioners.Namespace, validation.IsDNS1123Label(o.Provisioners.Namespace))
	check("service-name", o.ServiceName, validation.IsDNS1123Label(o.ServiceName))
	check("provisioner-service-account", o.Provisioners.ServiceAccount, validation.IsDNS1123Subdomain(o.Provisioners.ServiceAccount))
	if strings.TrimSpace(o.Provisioners.Image) == "" {
		errs = append(errs, errors.New("--provisioner-image must name an image"))
	}
	if o.UpcomingNodeTTL < time.Second {
		errs = append(errs, errors.New("--upcoming-node-ttl must be at least 1s"))
	}
	if o.NodePoolCleanupDelay < 0 {
		errs = append(errs, errors.New("--node-pool-cleanup-delay must not be negative"))
	}
	if o.KubeAPIQPS < 1 {
		errs = append(errs, errors.New("--kube-api-qps must be at least 1"))
	}
	return errors.Join(errs...)
}
