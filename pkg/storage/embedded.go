package storage

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

// embedded is a one-member etcd in this process.
type embedded struct {
	etcd  *embed.Etcd
	quota int64
	// compactedTo is the bytes in use after the last early compaction.
	compactedTo int64
	// history is nil unless Options.CompactHistory is set.
	history *history
}

func startEmbedded(ctx context.Context, dir dataDir, quota int64) (*embedded, error) {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " "})
	output := zapcore.AddSync(etcdLog{klog.FromContext(ctx).WithName("etcd")})
	config := etcdConfig(dir, zap.New(zapcore.NewCore(encoder, output, zapcore.ErrorLevel)))
	config.QuotaBackendBytes = quota
	etcd, err := startEtcd(ctx, config)
	if err != nil {
		return nil, err
	}
	return &embedded{etcd: etcd, quota: quota}, nil
}

// createEmbedded creates an etcd whose first revision is the current time in milliseconds. That is
// above any revision of an earlier store, so clients of that store get 410 Gone and list again.
func createEmbedded(ctx context.Context, dir dataDir) error {
	config := etcdConfig(dir, zap.NewNop())
	config.TickMs, config.ElectionMs = 10, 50 // a first start waits out a whole election
	etcd, err := startEtcd(ctx, config)
	if err != nil {
		return err
	}
	revision := max(time.Now().UnixMilli(), etcd.Server.KV().Rev())
	etcd.Close()

	db := backend.NewDefaultBackend(zap.NewNop(), datadir.ToBackendFileName(dir.Name()))
	tx := db.BatchTx()
	tx.LockOutsideApply()
	mvcc.UnsafeSetScheduledCompact(tx, revision)
	mvcc.UnsafeSetFinishedCompact(tx, revision)
	tx.Unlock()
	db.ForceCommit()
	return db.Close()
}

func etcdConfig(dir dataDir, logger *zap.Logger) *embed.Config {
	config := embed.NewConfig()
	config.Dir = dir.Name()
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)
	// A lone member has no peers to listen for, and no follower to keep old entries for.
	config.ListenPeerUrls = nil
	config.SnapshotCount, config.SnapshotCatchUpEntries = 2000, 10
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: dir.socket()}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.EnableGRPCGateway = false
	// Without progress reports, the watch cache of a quiet resource falls behind compaction.
	config.WatchProgressNotifyInterval = 5 * time.Second
	return config
}

func startEtcd(ctx context.Context, config *embed.Config) (*embed.Etcd, error) {
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return etcd, nil
	case <-etcd.Server.StopNotify():
		err = errors.New("it stopped before it was ready")
	case <-ctx.Done():
		err = ctx.Err()
	}
	etcd.Server.Stop()
	etcd.Close()
	return nil, err
}

// servingEnded is logged as an error at every orderly stop. Maintain reports the other cases.
const servingEnded = "setting up serving from embedded etcd failed."

// etcdLog passes the embedded etcd's errors on to the server's log, so that they share its format.
type etcdLog struct{ logger klog.Logger }

func (l etcdLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); !strings.HasPrefix(text, servingEnded) {
		l.logger.Error(nil, text)
	}
	return len(line), nil
}
