package runnable

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/capability/request"
)

const (
	maxDocumentBytes = 4 << 20
	// maxManifests bounds the documents read for one image, however its indexes nest.
	maxManifests = 16
	// maxEntries bounds those looked for. An index lists many that were never fetched.
	maxEntries = 256
)

// Store is the content store of the containerd with this root. The shim reads
// its files, since a client for its API would cost every container more time
// than all the rest of the shim.
type Store string

// manifest holds what the shim needs of an image manifest or an index.
type manifest struct {
	Annotations map[string]string
	Config      struct{ Digest string }
	Layers      []struct{ Annotations map[string]string }
	Manifests   []struct {
		Digest   string
		Platform *platform
	}
}

type platform struct{ OS, Architecture string }

// walk visits the manifests and indexes that a digest leads to on this node,
// breadth first, until visit returns false. It follows an index's entry if that
// names no platform, or one that follow accepts.
func (s Store) walk(digest string, follow func(platform) bool, visit func(manifest) bool) error {
	pending, read := []string{digest}, 0
	for i := 0; i < len(pending); i++ {
		if read == maxManifests || i == maxEntries {
			return fmt.Errorf("%s leads to more than %d manifests, or lists more than %d", digest, maxManifests, maxEntries)
		}
		var m manifest
		if err := s.read(pending[i], &m); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if read++; !visit(m) {
			return nil
		}
		for _, entry := range m.Manifests {
			if entry.Platform == nil || follow(*entry.Platform) {
				pending = append(pending, entry.Digest)
			}
		}
	}
	return nil
}

// platformManifest follows indexes to the manifest for this node. Of several
// that would do, containerd has fetched only the one that it runs.
func (s Store) platformManifest(digest string) (manifest, error) {
	var found *manifest
	err := s.walk(digest, func(p platform) bool { return p.OS == "linux" && p.Architecture == runtime.GOARCH }, func(m manifest) bool {
		if len(m.Manifests) == 0 {
			found = &m
		}
		return found == nil
	})
	if found != nil {
		return *found, nil
	} else if err != nil {
		return manifest{}, err
	}
	return manifest{}, fmt.Errorf("%s has no manifest of %s for linux/%s", s.blobs(), digest, runtime.GOARCH)
}

func (s Store) blobs() string {
	return filepath.Join(string(s), "io.containerd.content.v1.content", "blobs")
}

// read decodes a JSON blob. A malformed digest names a blob that does not exist.
func (s Store) read(digest string, document any) error {
	if !request.ValidDigest(digest) {
		return fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(s.blobs(), strings.Replace(digest, ":", "/", 1)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := json.NewDecoder(io.LimitReader(file, maxDocumentBytes)).Decode(document); err != nil {
		return fmt.Errorf("%s is not an image's JSON of at most %d MiB: %w", digest, maxDocumentBytes>>20, err)
	}
	return nil
}
