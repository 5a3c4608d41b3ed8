package storage

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

const (
	// historyAge is kube-apiserver's compaction interval. A revision lasts for one to two of them.
	historyAge = storagebackend.DefaultCompactInterval
	// minHistory is how many revisions are kept, however fast they were written.
	minHistory = 2000
)

// history decides how much of its past the embedded etcd keeps. etcd maps its whole file into memory, and a
// change to a large fleet writes several times the store's size within historyAge.
type history struct {
	// previous is the revision at the last pass.
	previous int64
	// aging is the revision at agingSince.
	aging      int64
	agingSince time.Time
}

// expired returns the revision before which history may go. It keeps all since the last pass, and a revision
// for every two keys, so that a backup or a paged list ends in time if it reads twice as fast as others write.
func (h *history) expired(now time.Time, revision, keys int64) int64 {
	expired := min(h.previous, revision-max(minHistory, keys/2))
	h.previous = revision
	if now.Sub(h.agingSince) >= historyAge {
		expired = max(expired, h.aging)
		h.aging, h.agingSince = revision, now
	}
	return expired
}

// compactHistory makes one pass, unless that is left to the API server's compactor.
func (s *Store) compactHistory(ctx context.Context) error {
	e := s.embedded
	if e.history == nil {
		return nil
	}
	all, err := s.client.Get(ctx, "", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	if expired := e.history.expired(time.Now(), all.Header.Revision, all.Count); expired > max(0, e.etcd.Server.KV().FirstRev()) {
		_, err = s.client.Compact(ctx, expired)
	}
	return err
}
