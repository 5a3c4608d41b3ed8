package apiserver

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStoreCompactsItselfUnlessItIsTheUsersOrAnIntervalIsGiven(t *testing.T) {
	for args, want := range map[string]struct {
		byStore  bool
		interval time.Duration
	}{
		"--data-dir=d": {true, 0},
		"--data-dir=d --etcd-compaction-interval=1h":           {false, time.Hour},
		"--data-dir=d --etcd-compaction-interval=0":            {false, 0},
		"--etcd-servers=http://127.0.0.1 --leader-elect=false": {false, 5 * time.Minute},
	} {
		options, flags := NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
		for _, section := range options.Flags().FlagSets {
			flags.AddFlagSet(section)
		}
		require.NoError(t, flags.Parse(strings.Fields(args)))
		require.NoError(t, options.Complete(flags))
		assert.Equal(t, want.byStore, options.Storage.CompactHistory, args)
		assert.Equal(t, want.interval, options.Generic.Etcd.StorageConfig.CompactionInterval, args)
	}
}
