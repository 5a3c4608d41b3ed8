package host

import (
	"context"
	"errors"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/journal"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/layout"
)

// Prepare installs and validates the target beside whatever the host serves,
// and returns the catalog to activate. It makes no true label false. Call Check
// first.
func (h *Host) Prepare(ctx context.Context, target Target) (layout.Catalog, error) {
	v, err := h.open(target)
	if err != nil {
		return layout.Catalog{}, err
	}
	trees, err := v.fetch(ctx)
	if err != nil {
		return layout.Catalog{}, err
	}
	catalog, err := v.validate(ctx, trees)
	if err != nil {
		return layout.Catalog{}, err
	}
	if err := v.promote(trees); err != nil {
		return layout.Catalog{}, err
	}
	// Downloads take a while, so containerd is looked at only now.
	runtime := v.observeRuntime(ctx)
	if runtime.down != nil && !v.journal.Containerd.Restarting {
		return layout.Catalog{}, runtime.down
	}
	if runtime.unplannable != nil {
		return layout.Catalog{}, runtime.unplannable
	}
	catalog.Runc, catalog.ContainerdRoot, catalog.LegacyContainerd = runtime.runc, runtime.dataRoot, runtime.legacy
	if err := v.installShim(ctx, runtime.runc); err != nil {
		return layout.Catalog{}, err
	}
	return catalog, v.register(ctx, runtime)
}

// Activate switches new containers to the catalog that Prepare returned. What
// the target lacks stops being true, so withdraw those labels first.
func (h *Host) Activate(target Target, catalog layout.Catalog) error {
	v, err := h.open(target)
	if err != nil {
		return err
	}
	if !v.recorded {
		return errors.New("the journal vanished during the install")
	}
	catalog.Version = layout.CatalogVersion
	v.journal.Offer = &journal.Offer{Inventory: target.Inventory, Catalog: catalog}
	for _, digest := range rootsOf(catalog) {
		v.journal.Update(digest, func(root *journal.Root) {
			jdks, launchers := providedBy(catalog, digest)
			if len(jdks) > 0 {
				root.JDKs = jdks
			}
			if len(launchers) > 0 {
				root.Launchers = launchers
			}
		})
	}
	if err := v.record("offer the inventory"); err != nil {
		return err
	}
	if err := v.layout.WriteCatalog(catalog); err != nil {
		return err
	}
	v.Progress("switched the catalog")
	if target.Inventory.AppCDS.RegenerationEnabled {
		err = v.layout.WriteSentinel()
	} else {
		err = v.layout.RemoveSentinel()
	}
	if err == nil {
		v.Progress("set the AppCDS policy")
	}
	return err
}

func rootsOf(catalog layout.Catalog) []string {
	var digests []string
	for _, jdk := range catalog.JDKs {
		digests = including(digests, jdk.Root)
	}
	for _, launcher := range catalog.Launchers {
		digests = including(digests, launcher.Root)
	}
	return digests
}

func providedBy(catalog layout.Catalog, digest string) (jdks []v1alpha1.InstalledJDK, launchers []string) {
	for _, jdk := range catalog.JDKs {
		if jdk.Root == digest {
			jdks = append(jdks, v1alpha1.InstalledJDK{Distribution: jdk.Distribution, Feature: jdk.Feature, Version: jdk.Version})
		}
	}
	for _, launcher := range catalog.Launchers {
		if launcher.Root == digest {
			launchers = append(launchers, launcher.Name)
		}
	}
	return jdks, launchers
}
