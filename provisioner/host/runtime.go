package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/containerd"
	"github.com/brewlet-apiserver/brewlet-apiserver/provisioner/failure"
)

// runtimeState is containerd as it runs, and as it is configured.
type runtimeState struct {
	status containerd.Status
	// down is why containerd did not answer.
	down error
	// offline means that a node image is being baked, with containerd stopped.
	// The status is then the one that its config promises.
	offline bool

	plan        containerd.Plan
	unplannable error

	runc, dataRoot string
	legacy         bool
}

func (v *visit) observeRuntime(ctx context.Context) runtimeState {
	var r runtimeState
	grace := v.Grace
	if v.baking() || (!v.recorded && !v.Root.Exists(v.target.Host.ContainerdSocket)) {
		grace = 0
	}
	r.status, r.down = v.daemon.Await(ctx, grace)
	r.offline = v.baking() && r.down != nil && failure.Reason(r.down) == v1alpha1.ReasonContainerdUnavailable
	if !v.mayConfigure() && !r.offline {
		// Where containerd is not ours to configure, its files may be anywhere.
		r.runc, r.dataRoot, r.legacy = r.status.Runc, r.status.DataRoot, r.status.Legacy
		return r
	}
	r.plan, r.unplannable = v.daemon.Plan(ctx, v.shimPath())
	// Between an upgrade of containerd and its restart, the program is newer than what runs.
	r.runc, r.dataRoot, r.legacy = r.plan.Handler.Runc, r.plan.DataRoot, r.plan.Legacy || r.status.Legacy
	if r.offline {
		r.down = nil
		if r.plan.Configured {
			r.status = containerd.Status{Shim: r.plan.Handler.Shim, SystemdCgroup: r.plan.Handler.SystemdCgroup}
		}
	}
	return r
}

// settled reports whether containerd has the handler, and will after a restart.
func (v *visit) settled(r runtimeState) bool {
	if !v.mayConfigure() {
		return r.status.Runs(v.shimPath())
	}
	return r.unplannable == nil && !r.plan.Edit.Changes() && r.status.Serves(r.plan.Handler) && !v.journal.Containerd.Restarting
}

// register gives containerd the handler. It restarts containerd only if the
// running one lacks it.
func (v *visit) register(ctx context.Context, r runtimeState) error {
	if v.settled(r) {
		return nil
	}
	if !v.mayConfigure() {
		return failure.New(v1alpha1.ReasonHandlerUnavailable,
			"containerdRestart is none, and containerd has no runtime brewlet with runtime_type io.containerd.runc.v2, "+
				`pod_annotations ["brewlet.sh/*"] and options.BinaryName %s; add it and restart containerd`, v.shimPath())
	}
	edit, changes := r.plan.Edit, &v.journal.Containerd
	attempt := v.attemptAt(edit)
	if err := v.recall(attempt); err != nil {
		if r.down != nil && !edit.Changes() { // The rollback did not get as far as the file.
			return v.rollBack(context.WithoutCancel(ctx), edit, attempt, r.down)
		}
		return errors.Join(err, v.revive(ctx, r.down))
	}

	if edit.Changes() {
		v.listFolders(filepath.Dir(edit.After.Path))
		changes.Files = including(changes.Files, edit.After.Path)
	}
	restart := !r.offline && !r.status.Serves(r.plan.Handler)
	changes.Restarting = restart
	if err := v.record("register the handler"); err != nil {
		return err
	}
	// From here on, stopping halfway would be worse than finishing.
	ctx = context.WithoutCancel(ctx)
	if err := v.writeConfig(ctx, edit); err != nil {
		changes.Restarting = r.down != nil
		return errors.Join(err, v.record("dropped the edit"))
	}
	if restart {
		if err := v.restartInto(ctx, r.plan); err != nil {
			return v.rollBack(ctx, edit, attempt, err)
		}
	}
	changes.Restarting, changes.Rejected = false, nil
	return v.record("registered the handler")
}

// writeConfig has containerd judge the edit alone before it is made, and among
// the other files afterwards.
func (v *visit) writeConfig(ctx context.Context, edit containerd.Edit) error {
	if !edit.Changes() {
		return nil
	}
	if err := v.daemon.Rehearse(ctx, edit, v.shimPath()); err != nil {
		return err
	}
	if err := v.daemon.Apply(edit); err != nil {
		return err
	}
	v.Progress("edited " + edit.After.Path)
	if err := v.daemon.CheckConfigured(ctx, v.target.Host.ContainerdConfig, v.shimPath()); err != nil {
		return errors.Join(err, v.daemon.Apply(edit.Reverse()))
	}
	return nil
}

func (v *visit) restartInto(ctx context.Context, plan containerd.Plan) error {
	status, err := v.daemon.Restart(ctx, v.Patience)
	v.Progress("restarted containerd")
	if err == nil && !status.Serves(plan.Handler) {
		return fmt.Errorf("it runs without the brewlet handler, so it may not read %s", v.target.Host.ContainerdConfig)
	}
	return err
}

func (v *visit) rollBack(ctx context.Context, edit containerd.Edit, attempt string, cause error) error {
	undo := edit.Reverse()
	var err error
	if !edit.Changes() && slices.Contains(v.journal.Containerd.Files, edit.After.Path) {
		undo, err = containerd.Removal(edit.After) // A run that was cut short made the edit.
	}
	if err == nil {
		err = v.daemon.Apply(undo)
	}
	if err == nil {
		v.Progress("rolled back " + edit.After.Path)
		_, err = v.daemon.Restart(ctx, v.Patience)
	}
	if err != nil {
		return v.reject(attempt, fmt.Sprintf("containerd failed after a restart (%v), and so did the rollback: %v", cause, err))
	}
	v.journal.Containerd.Restarting = false
	return v.reject(attempt, fmt.Sprintf("containerd failed with the edited config, and runs again with the old one: %v", cause))
}
