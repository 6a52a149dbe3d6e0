package kubernetes

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// quotaIsFull reports whether a Pod was refused by a ResourceQuota that would admit it once others have gone.
// Only the message tells this from other refusals.
func quotaIsFull(err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	parts := regexp.MustCompile(`exceeded quota: .*, requested: (\S+), used: \S+, limited: (\S+)`).FindStringSubmatch(err.Error())
	if parts == nil {
		return strings.Contains(err.Error(), "status unknown for quota") // it is new, and not yet counted
	}
	limits := quantities(parts[2])
	for name, requested := range quantities(parts[1]) {
		if requested.Cmp(limits[name]) > 0 {
			return false
		}
	}
	return true
}

// quantities reads a list such as limits.cpu=2,pods=1.
func quantities(list string) map[string]resource.Quantity {
	all := map[string]resource.Quantity{}
	for entry := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(entry, "=")
		all[name], _ = resource.ParseQuantity(value)
	}
	return all
}
