package storage

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// Format is the version of the layout in etcd, in the data directory and in snapshots. A release
// opens every format up to its own, and refuses a newer one.
const Format = 1

// Keys under the prefix. Objects lie under their API group's name.
const (
	formatKey    = "meta/format"
	restoringKey = "meta/restoring"
	lockKey      = "meta/lock"
	importersKey = "meta/importers"
)

const connectTimeout = 20 * time.Second

// Store is an open etcd. The embedded one and the user's are used through the same client.
type Store struct {
	// Transport says how to connect to it.
	Transport storagebackend.TransportConfig
	// Prefix begins every key.
	Prefix string

	client *clientv3.Client
	// embedded is nil unless this process runs the etcd.
	embedded *embedded
	closeDir func()
	// externalSpace is the last that was heard of the user's etcd.
	externalSpace atomic.Pointer[space]
}

func newStore(options *Options) *Store {
	s := &Store{Transport: options.External, Prefix: path.Clean(options.Prefix)}
	s.externalSpace.Store(&space{})
	return s
}

// Open starts the embedded etcd, or connects to the user's, and checks that it can read the data.
func Open(ctx context.Context, options *Options) (_ *Store, err error) {
	s := newStore(options)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if options.Embedded() {
		dir, err := lockDataDir(ctx, options.DataDir)
		if err != nil {
			return nil, err
		}
		s.closeDir, s.Transport = dir.close, dir.transport()
		if err := dir.checkWritable(); err != nil {
			return nil, fmt.Errorf("--data-dir: %w", err)
		}
		if s.embedded, err = startEmbedded(ctx, dir, options.Quota.Value()); err != nil {
			return nil, fmt.Errorf("starting the embedded etcd in %s: %w", options.DataDir, err)
		}
		if options.CompactHistory {
			s.embedded.history = &history{}
		}
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if s.embedded != nil {
		// The NOSPACE alarm survives a restart, even with a higher quota.
		if err := s.disarm(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context) (err error) {
	config := clientv3.Config{
		Endpoints: s.Transport.ServerList, Logger: zap.NewNop(),
		DialKeepAliveTime: 30 * time.Second, DialKeepAliveTimeout: 10 * time.Second,
	}
	files := transport.TLSInfo{CertFile: s.Transport.CertFile, KeyFile: s.Transport.KeyFile, TrustedCAFile: s.Transport.TrustedCAFile}
	if files.CertFile+files.KeyFile+files.TrustedCAFile != "" {
		if config.TLS, err = files.ClientConfig(); err != nil {
			return fmt.Errorf("reading the TLS files for etcd: %w", err)
		}
	}
	if s.client, err = clientv3.New(config); err != nil {
		return fmt.Errorf("connecting to etcd: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	stored, err := s.client.Get(ctx, s.key(formatKey))
	if err != nil {
		return fmt.Errorf("etcd at %s does not answer; check the address and the TLS files: %w", strings.Join(config.Endpoints, ","), err)
	}
	if len(stored.Kvs) > 0 {
		return checkFormat("the store under "+s.Prefix, string(stored.Kvs[0].Value))
	}
	return nil
}

func checkFormat(what, version string) error {
	format, err := strconv.Atoi(strings.TrimSpace(version))
	switch {
	case err != nil || format < 1:
		return fmt.Errorf("%s has the unknown format %.20q", what, version)
	case format > Format:
		return fmt.Errorf("%s has format %d, and this release reads up to %d; run the newer release that wrote it", what, format, Format)
	}
	return nil
}

// PrepareToServe refuses a store that a restore has left half done, and marks a new one with its format.
func (s *Store) PrepareToServe(ctx context.Context) error {
	marks, err := s.readMarks(ctx)
	switch {
	case err != nil:
		return err
	case marks.restoring:
		return fmt.Errorf("a restore into the store under %s has not finished; wait for it, or run it again", s.Prefix)
	case marks.formatted:
		return nil // without a write, which a full store would refuse
	}
	_, err = s.client.Txn(ctx).If(absent(s.key(formatKey))).Then(clientv3.OpPut(s.key(formatKey), strconv.Itoa(Format))).Commit()
	return err
}

// marks are the state of a store at a revision.
type marks struct {
	revision             int64
	formatted, restoring bool
}

func (s *Store) readMarks(ctx context.Context) (marks, error) {
	found, err := s.client.Txn(ctx).Then(clientv3.OpGet(s.key(formatKey)), clientv3.OpGet(s.key(restoringKey))).Commit()
	if err != nil {
		return marks{}, err
	}
	exists := func(i int) bool { return found.Responses[i].GetResponseRange().Count > 0 }
	return marks{revision: found.Header.Revision, formatted: exists(0), restoring: exists(1)}, nil
}

func absent(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), "=", 0) }

func (s *Store) key(name string) string { return s.Prefix + "/" + name }

// Close disconnects, and stops the embedded etcd. A second call does nothing.
func (s *Store) Close() {
	if s.client != nil {
		_ = s.client.Close() // it fails only if it is closed already
	}
	if s.embedded != nil {
		s.embedded.etcd.Close()
	}
	if s.closeDir != nil {
		s.closeDir()
	}
	s.embedded, s.closeDir = nil, nil
}
