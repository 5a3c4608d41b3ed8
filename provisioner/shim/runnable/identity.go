package runnable

import (
	"fmt"
	"slices"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability/request"
)

// Identify returns the name that a pod gave a container's image.
//
// containerd knows an image by its ID, the digest of its config blob, and
// before 2.0 reports any of the node's names for that ID. A launch config is in
// the manifest, so the reported name may lead to another one: an earlier
// release's, or a stranger's. The name that was pinned at admission is
// therefore preferred, but only for the same ID, since a pod's owner can edit it.
func (s Store) Identify(reported, pinned string) (string, error) {
	theirs, named := request.Digest(reported)
	ours, ok := request.Digest(pinned)
	if !named || !ok {
		return reported, nil
	} else if ours == theirs {
		return pinned, nil
	}
	// A manifest that cannot be read has no ID, and is not the one that runs.
	own, _ := s.platformManifest(ours)
	ids, err := s.ids(theirs)
	switch {
	case slices.Contains(ids, own.Config.Digest):
		return pinned, nil
	case err != nil && own.Config.Digest != "":
		return "", fmt.Errorf("containerd knows image %s as %s, which cannot be checked: %w", pinned, reported, err)
	}
	return reported, nil
}

// HasPlaceholder reports whether an image was built to be runnable. That is in
// its config blob, which no other name for the image can change.
func (s Store) HasPlaceholder(reference string) bool {
	digest, _ := request.Digest(reference)
	ids, err := s.ids(digest)
	return err == nil && len(ids) > 0 && !slices.ContainsFunc(ids, func(id string) bool {
		var blob struct{ Config struct{ Entrypoint []string } }
		return s.read(id, &blob) != nil || !slices.Equal(blob.Config.Entrypoint, []string{Placeholder})
	})
}

// ids returns every image ID that containerd may take a digest for. An index
// can be crafted so that containerd and the shim would choose different entries,
// so this leaves out only attestations, whose platform is "unknown".
func (s Store) ids(digest string) (ids []string, err error) {
	err = s.walk(digest, func(p platform) bool { return p.OS != "unknown" }, func(m manifest) bool {
		if m.Config.Digest != "" {
			ids = append(ids, m.Config.Digest)
		}
		return true
	})
	return ids, err
}
