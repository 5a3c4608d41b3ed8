// Package storage opens the embedded or external etcd. It also provides a lock, a format version,
// export and import, and the guard between the registry and etcd.
package storage

import (
	"errors"
	"fmt"
	"path"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

const (
	defaultPrefix = "/brewlet"
	minQuota      = 16 << 20
)

// Options say which etcd to use.
type Options struct {
	DataDir string
	Quota   resource.QuantityValue
	// External has no servers for the embedded store.
	External storagebackend.TransportConfig
	Prefix   string
	// CompactHistory makes Maintain compact the embedded etcd, in place of the API server's compactor.
	CompactHistory bool
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	return &Options{Prefix: defaultPrefix, Quota: resource.QuantityValue{Quantity: resource.MustParse("2Gi")}}
}

// AddFlags adds the flags that every command that opens the store has.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.DataDir, "data-dir", o.DataDir, "Directory of the embedded etcd, which opens no network port. Give this or --etcd-servers.")
	fs.Var(&o.Quota, "store-quota", "Size at which the embedded etcd refuses writes.")
	fs.StringSliceVar(&o.External.ServerList, "etcd-servers", nil, "URLs of your own etcd, separated by commas. Give this or --data-dir.")
	fs.StringVar(&o.External.TrustedCAFile, "etcd-cafile", "", "CA file with which to verify --etcd-servers.")
	fs.StringVar(&o.External.CertFile, "etcd-certfile", "", "Client certificate for --etcd-servers.")
	fs.StringVar(&o.External.KeyFile, "etcd-keyfile", "", "Key of --etcd-certfile.")
	fs.StringVar(&o.Prefix, "etcd-prefix", o.Prefix, "Prefix of every key in etcd.")
}

// Embedded reports whether the options name the embedded store.
func (o *Options) Embedded() bool { return len(o.External.ServerList) == 0 }

// Validate checks that the options name exactly one store.
func (o *Options) Validate() error {
	switch {
	case o.Embedded() && o.DataDir == "":
		return errors.New("say where to keep the data: --data-dir=DIR for the embedded etcd, or --etcd-servers=URL for your own")
	case !o.Embedded() && o.DataDir != "":
		return errors.New("--data-dir and --etcd-servers name two stores; give one (backup and restore move data between them)")
	case !path.IsAbs(o.Prefix) || path.Clean(o.Prefix) == "/":
		return fmt.Errorf("--etcd-prefix must be a path such as %s, not %q", defaultPrefix, o.Prefix)
	case o.Quota.Value() < minQuota:
		return fmt.Errorf("--store-quota must be at least 16Mi, not %s", o.Quota.String())
	}
	return nil
}
