package storage

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/metrics"
)

const (
	maintenanceInterval = 10 * time.Second
	// warnAt is the share of the quota from which the store warns, and compacts early.
	warnAt = 0.8
	// reclaimAt is the share of the quota that is worth a compaction, or a pause to defragment.
	reclaimAt    = 1.0 / 32
	warnInterval = 5 * time.Minute
)

var errStopped = errors.New("the embedded etcd has stopped")

// Maintain compacts and defragments the embedded etcd until ctx ends, and fails if that stops. Of the
// user's etcd, it only follows how full it is.
func (s *Store) Maintain(ctx context.Context) error {
	if s.embedded == nil {
		wait.UntilWithContext(ctx, s.pollSpace, maintenanceInterval)
		return nil
	}
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	var warned time.Time
	for {
		size, err := s.reclaimSpace(ctx)
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not reclaim space in the embedded store")
		}
		metrics.SetStoreSize(size, s.embedded.quota)
		if s.nearQuota(size) && time.Since(warned) > warnInterval {
			warned = time.Now()
			klog.FromContext(ctx).Error(nil, "The embedded store is near its quota, past which it refuses writes; raise --store-quota",
				"bytes", size, "quota", s.embedded.quota)
		}
		select {
		case <-ticker.C:
		case <-s.embedded.etcd.Server.StopNotify():
			return errStopped
		case err := <-s.embedded.etcd.Err():
			return errors.Join(errStopped, err)
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Store) nearQuota(size int64) bool {
	return space{size: size, quota: s.embedded.quota}.nearQuota()
}

// reclaimSpace compacts and defragments if needed, and returns the store's size.
func (s *Store) reclaimSpace(ctx context.Context) (int64, error) {
	err := s.compactHistory(ctx)
	if err == nil {
		err = s.compactEarly(ctx)
	}
	db := s.embedded.etcd.Server.Backend()
	size := db.Size()
	if s.nearQuota(size) {
		// Freed pages count as in use until a later commit, and a full store makes none by itself.
		db.ForceCommit()
	}
	wasted := size - db.SizeInUse()
	if s.significant(wasted) && (wasted >= size/2 || s.nearQuota(size)) {
		_, failure := s.client.Defragment(ctx, s.Transport.ServerList[0])
		err = errors.Join(err, failure)
	}
	disarmErr := s.disarm(ctx) // there may be room even if a step above failed
	return db.Size(), errors.Join(err, disarmErr)
}

func (s *Store) significant(bytes int64) bool {
	return float64(bytes) >= reclaimAt*float64(s.embedded.quota)
}

// compactEarly drops all history near the quota, without waiting for it to expire.
// That makes a running backup fail, so it only compacts a store that has grown or is full.
func (s *Store) compactEarly(ctx context.Context) error {
	e := s.embedded
	db, kv := e.etcd.Server.Backend(), e.etcd.Server.KV()
	e.compactedTo = min(e.compactedTo, db.SizeInUse())
	grown := s.significant(db.SizeInUse()-e.compactedTo) || len(e.etcd.Server.Alarms()) > 0
	if !s.nearQuota(db.Size()) || !grown || kv.Rev() <= kv.FirstRev() {
		return nil
	}
	if _, err := s.client.Compact(ctx, kv.Rev(), clientv3.WithCompactPhysical()); err != nil {
		return err
	}
	db.ForceCommit()
	e.compactedTo = db.SizeInUse()
	return nil
}

// disarm lets a store that was full take writes again, once it has room.
func (s *Store) disarm(ctx context.Context) error {
	server := s.embedded.etcd.Server
	for _, alarm := range server.Alarms() {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE && s.significant(s.embedded.quota-server.Backend().Size()) {
			if _, err := s.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
				return err
			}
		}
	}
	return nil
}
