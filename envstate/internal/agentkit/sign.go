package agentkit

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// sign adds Volcengine's signature, which is AWS's version 4 with other constants. The query must be sorted and
// escaped already, and every header that is set gets signed.
func (s *service) sign(req *http.Request, body []byte, now time.Time) {
	stamp, bodyHash := now.UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", sha256.Sum256(body))
	req.Header.Set("X-Date", stamp)
	req.Header.Set("X-Content-Sha256", bodyHash)
	if s.keys.sessionToken != "" {
		req.Header.Set("X-Security-Token", s.keys.sessionToken)
	}
	headers := map[string]string{"host": req.Host}
	for name := range req.Header {
		headers[strings.ToLower(name)] = req.Header.Get(name)
	}
	names := slices.Sorted(maps.Keys(headers))
	canonical := []string{req.Method, req.URL.Path, req.URL.RawQuery}
	for _, name := range names {
		canonical = append(canonical, name+":"+headers[name])
	}
	canonical = append(canonical, "", strings.Join(names, ";"), bodyHash)

	scope := []string{stamp[:8], s.region, s.name, "request"}
	message := fmt.Sprintf("HMAC-SHA256\n%s\n%s\n%x",
		stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	signature := []byte(s.keys.secretKey)
	for _, part := range append(slices.Clone(scope), message) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	req.Header.Set("Authorization", fmt.Sprintf("HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		s.keys.accessKey, strings.Join(scope, "/"), strings.Join(names, ";"), signature))
}
