package storage

import (
	"iter"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

func TestHistoryExpiresByAgeAndByAmount(t *testing.T) {
	const first = 1_000_000
	for name, tc := range map[string]struct {
		keys, writesPerPass int64
		after               time.Duration
		wantKept            int64
	}{
		"a few writes stay":                 {10, 1, 2*historyAge - maintenanceInterval, 59},
		"until they are older than the age": {10, 1, 2 * historyAge, 30},
		"many writes leave the minimum":     {10, 500, time.Minute, minHistory},
		"or more, in a large store":         {10_000, 1000, time.Minute, 5000},
		"and always those of the last pass": {10, 3000, time.Minute, 3000},
		"an idle start keeps the minimum":   {10, 0, historyAge - maintenanceInterval, minHistory},
	} {
		var h history
		var expired, revision int64
		for pass := range int64(tc.after/maintenanceInterval) + 1 {
			revision = first + pass*tc.writesPerPass
			expired = max(expired, h.expired(time.Unix(1e9, 0).Add(time.Duration(pass)*maintenanceInterval), revision, tc.keys))
		}
		assert.Equal(t, tc.wantKept, revision-expired, name)
	}
}

func TestMaintenanceCompactsOldHistoryAndABackupThatNeededItSaysSo(t *testing.T) {
	t.Parallel()
	options := embeddedOptions(t)
	options.CompactHistory = true
	s := serving(t, options)
	for i := range pageSize + 1 {
		put(t, s, objectsPrefix+strconv.Itoa(i), "old")
	}
	next, stop := iter.Pull2(s.Export(t.Context()))
	defer stop()
	_, err, _ := next()
	require.NoError(t, err)

	latest := put(t, s, objectsPrefix+"0", "new")
	for range 3 { // The last pass has nothing left to compact.
		s.embedded.history.agingSince = time.Now().Add(-historyAge)
		mustReclaim(t, s)
	}
	for more := true; more && err == nil; {
		_, err, more = next()
	}
	require.ErrorIs(t, err, rpctypes.ErrCompacted)
	assert.ErrorContains(t, err, "try again")
	assert.Len(t, exported(t, s), pageSize+1)
	assert.Equal(t, latest, s.embedded.etcd.Server.KV().Rev(), "an idle store stays as it is")
}
