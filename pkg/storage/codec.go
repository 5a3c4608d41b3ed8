package storage

import (
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apis/node/v1alpha1"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/intern"
)

// checkedCodec encodes only what decodes again. Every write passes through it, a dry run too.
type checkedCodec struct {
	runtime.Codec
	kind kind
}

func (c checkedCodec) Encode(obj runtime.Object, w io.Writer) error {
	value, err := runtime.Encode(c.Codec, obj)
	if err != nil {
		return err
	}
	object := obj.(Decoded)
	if errs := c.validate(object, value); len(errs) > 0 {
		return apierrors.NewInvalid(c.kind.groupVersionKind().GroupKind(), object.GetName(), errs)
	}
	_, err = w.Write(value)
	return err
}

func (c checkedCodec) validate(object Decoded, value []byte) (errs field.ErrorList) {
	// A real placeholder has no UID. The watch cache encodes it before an update is refused.
	if isPlaceholder(object) && object.GetUID() != "" {
		return field.ErrorList{field.Forbidden(field.NewPath("metadata", "labels").Key(placeholderKey), "is reserved for the server")}
	}
	_, err := c.kind.decode(value)
	if err == nil {
		return nil
	}
	_, misfits := c.kind.misfits(value)
	for _, misfit := range misfits {
		errs = append(errs, misfit.FieldError())
	}
	if len(errs) == 0 {
		errs = append(errs, field.Invalid(field.NewPath("object"), field.OmitValueType{}, "would not decode once stored: "+err.Error()))
	}
	return errs
}

// internedCodec shares the strings of the assignments that it decodes. The watch cache holds one for each
// node, and one for each recent write.
type internedCodec struct{ runtime.Codec }

func (c internedCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, decodedKind, err := c.Codec.Decode(data, defaults, into)
	if assignment, ok := obj.(*v1alpha1.NodeAssignment); ok {
		intern.Assignment(assignment)
	}
	return obj, decodedKind, err
}

// offeringAssignments lets the server's informer hold the watch cache's assignments, in place of a second copy.
// The watch cache calls its AttrFunc with each object that it keeps, and has no other hook.
func offeringAssignments(attributes storage.AttrFunc) storage.AttrFunc {
	return func(obj runtime.Object) (labels.Set, fields.Set, error) {
		if assignment, ok := obj.(*v1alpha1.NodeAssignment); ok {
			intern.OfferAssignment(assignment)
		}
		return attributes(obj)
	}
}
