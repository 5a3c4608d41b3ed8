package request

import (
	"encoding/json"
	"strings"
)

// AnnotationPinnedImages is written by admission, for the shim: a JSON object with the image of
// each container that names one by digest. Before 2.0, containerd does not pass that name on.
const AnnotationPinnedImages = "brewlet.sh/pinned-images"

// Digest returns the digest that pins an image reference, if one does.
func Digest(reference string) (string, bool) {
	_, digest, _ := strings.Cut(reference, "@")
	return digest, ValidDigest(digest)
}

// ValidDigest reports whether a text is a digest, and so safe to make a path from.
func ValidDigest(digest string) bool {
	algorithm, hex, _ := strings.Cut(digest, ":")
	return (algorithm == "sha256" && len(hex) == 64 || algorithm == "sha512" && len(hex) == 128) &&
		strings.Trim(hex, "0123456789abcdef") == ""
}

// PinnedImages returns the value of AnnotationPinnedImages for a pod's images, by container name.
// It is empty if none of them is pinned.
func PinnedImages(images map[string]string) string {
	pinned := map[string]string{}
	for container, image := range images {
		if _, ok := Digest(image); ok {
			pinned[container] = image
		}
	}
	if len(pinned) == 0 {
		return ""
	}
	value, _ := json.Marshal(pinned) // Strings always encode.
	return string(value)
}

// PinnedImage returns the image that a pod's annotations give for a container, if any. The pod's
// owner can edit the annotation, and change the image without it.
func PinnedImage(annotations map[string]string, container string) string {
	var pinned map[string]string
	if value := annotations[AnnotationPinnedImages]; value == "" || json.Unmarshal([]byte(value), &pinned) != nil {
		return ""
	}
	return pinned[container]
}
