package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
)

const (
	objectsPrefix = v1alpha1.GroupName + "/"
	pageSize      = 500
	// A transaction stays well within etcd's default limits.
	maxBatchObjects = 100
	maxBatchBytes   = 512 << 10
)

// ErrNotEmpty is why Import refuses a store that has profiles, assignments or evidence.
var ErrNotEmpty = errors.New("the store is not empty; restore into a new --data-dir, or an unused --etcd-prefix of your own etcd")

// Object is one stored object.
type Object struct {
	// Key is "<resource>/<name>".
	Key   string
	Value []byte
}

// Export yields every object as it was at one moment, in the order of their keys.
func (s *Store) Export(ctx context.Context) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		marks, err := s.readMarks(ctx)
		if err == nil && (!marks.formatted || marks.restoring) {
			err = fmt.Errorf("there is no complete store under the prefix %s", s.Prefix)
		}
		prefix := s.key(objectsPrefix)
		for from := prefix; err == nil; {
			var page *clientv3.GetResponse
			page, err = s.client.Get(ctx, from,
				clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithRev(marks.revision), clientv3.WithLimit(pageSize))
			if err != nil {
				break
			}
			for _, kv := range page.Kvs {
				if !yield(Object{Key: strings.TrimPrefix(string(kv.Key), prefix), Value: kv.Value}, nil) {
					return
				}
				from = string(kv.Key) + "\x00"
			}
			if !page.More {
				return
			}
		}
		if errors.Is(err, rpctypes.ErrCompacted) {
			err = fmt.Errorf("the store changed faster than it was read; try again, to a file if the output is slow: %w", err)
		}
		yield(Object{}, err)
	}
}

// noRecords holds if the store has no objects but UpcomingNodes. Those do not count, because providers
// report them again within seconds of a loss.
func (s *Store) noRecords() []clientv3.Cmp {
	all, upcoming := s.key(objectsPrefix), s.key(objectsPrefix+"upcomingnodes/")
	return []clientv3.Cmp{
		absent(all).WithRange(upcoming),
		absent(clientv3.GetPrefixRangeEnd(upcoming)).WithRange(clientv3.GetPrefixRangeEnd(all)),
	}
}

// Empty reports whether Import may be run: the store has no profile, assignment or evidence, or only
// those of an import that was interrupted.
func (s *Store) Empty(ctx context.Context) (bool, error) {
	found, err := s.client.Txn(ctx).If(s.noRecords()...).Else(clientv3.OpGet(s.key(restoringKey))).Commit()
	if err != nil {
		return false, err
	}
	return found.Succeeded || found.Responses[0].GetResponseRange().Count > 0, nil
}

// CheckOnlyPrefix fails if a data directory holds a store under another prefix. Its server would
// never see what is written under this one. The user's etcd may hold any number of stores.
func (s *Store) CheckOnlyPrefix(ctx context.Context) error {
	if s.embedded == nil {
		return nil
	}
	all, err := s.client.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	for _, kv := range all.Kvs {
		for _, mark := range []string{formatKey, restoringKey} {
			if prefix, marked := strings.CutSuffix(string(kv.Key), "/"+mark); marked && prefix != s.Prefix {
				return fmt.Errorf("the data directory holds a store under the prefix %s, not %s; "+
					"give its server's --etcd-prefix, or a new --data-dir", prefix, s.Prefix)
			}
		}
	}
	return nil
}

// Import fills an empty store, in the order given, and replaces its UpcomingNodes. Until it has
// finished, the store is marked so that no server starts on it.
func (s *Store) Import(ctx context.Context, objects []Object) error {
	// Replicas that restore at startup take turns. All but the first get ErrNotEmpty.
	session, err := concurrency.NewSession(s.client, concurrency.WithTTL(int(leaseTTL.Seconds())), concurrency.WithContext(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }() // if the revocation fails, the lease runs out
	if err := concurrency.NewMutex(session, s.key(importersKey)).Lock(ctx); err != nil {
		return err
	}

	mark, all := s.key(restoringKey), s.key(objectsPrefix)
	begin := []clientv3.Op{clientv3.OpPut(mark, ""), clientv3.OpDelete(all, clientv3.WithPrefix())}
	begun, err := s.client.Txn(ctx).If(s.noRecords()...).Then(begin...).
		Else(clientv3.OpTxn([]clientv3.Cmp{absent(mark)}, nil, begin)).Commit()
	if err != nil {
		return err
	}
	if !begun.Succeeded && begun.Responses[0].GetResponseTxn().Succeeded {
		return ErrNotEmpty
	}

	// A paused import can lose the lock, so each write checks that the mark is still its own.
	commit := func(ops ...clientv3.Op) error {
		ownsMark := clientv3.Compare(clientv3.ModRevision(mark), "=", begun.Header.Revision)
		done, err := s.client.Txn(ctx).If(ownsMark).Then(ops...).Commit()
		if err == nil && !done.Succeeded {
			err = errors.New("another restore has taken over the store")
		}
		return err
	}
	var batch []clientv3.Op
	size := 0
	for i, object := range objects {
		batch = append(batch, clientv3.OpPut(all+object.Key, string(object.Value)))
		size += len(object.Value)
		if i+1 < len(objects) && len(batch) < maxBatchObjects && size+len(objects[i+1].Value) < maxBatchBytes {
			continue // the next object fits too
		}
		if err := commit(batch...); err != nil {
			return fmt.Errorf("writing the objects; fix the cause and restore again: %w", err)
		}
		batch, size = nil, 0
	}
	return commit(clientv3.OpPut(s.key(formatKey), strconv.Itoa(Format)), clientv3.OpDelete(mark))
}
