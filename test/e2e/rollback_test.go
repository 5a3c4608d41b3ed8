package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brewlet-apiserver/brewlet-apiserver/hack/cluster/machines"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/test/e2e/scenario"
)

func TestAConfigWithWhichContainerdDoesNotStartIsRolledBack(t *testing.T) {
	onEachContainerd(t, "rollback", func(t *testing.T, p *scenario.Pool, m *machines.Machine) {
		// containerd's own check of the edit passes, so only the restart can find this out.
		dropIn := m.Path("/etc/systemd/system/containerd.service.d/refuse.conf")
		require.NoError(t, os.MkdirAll(filepath.Dir(dropIn), 0o755))
		require.NoError(t, os.WriteFile(dropIn, []byte("[Service]\nExecStartPre=/bin/sh -c '! grep -q brewlet "+containerdConfig+"'\n"), 0o644))
		onNode(t, m, "systemctl", "daemon-reload")
		original := onNode(t, m, "cat", containerdConfig)
		bystander := p.Start(p.OrdinaryPod("bystander"))

		p.CreateProfile()
		p.AwaitAssignment(m, "the restart has failed", func(t *assert.CollectT, status v1alpha1.NodeAssignmentStatus) {
			assert.Equal(t, v1alpha1.ReasonRestartFailed, status.Reason)
			assert.Contains(t, status.Message, "runs again with the old one")
		})
		assert.Equal(t, original, onNode(t, m, "cat", containerdConfig))
		assert.Empty(t, capabilities(p.Node(m)))
		p.Start(p.OrdinaryPod("afterwards"))
		p.AssertUndisturbed(bystander)
	})
}
