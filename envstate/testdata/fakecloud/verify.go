package fakecloud

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var authorization = regexp.MustCompile(
	`^HMAC-SHA256 Credential=(\w+)/((\d{8})/([\w-]+)/(\w+)/request), SignedHeaders=([a-z0-9;-]+), Signature=(\w+)$`)

// Verify checks a request's signature against the account's keys, and returns the scope that it was signed for.
func Verify(req *http.Request, body []byte) (region, service string, err error) {
	parts := authorization.FindStringSubmatch(req.Header.Get("Authorization"))
	if parts == nil || parts[1] != AccessKey {
		return "", "", errors.New("no such access key")
	}
	scope, day, region, service, signed, signature := parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]
	names := strings.Split(signed, ";")
	for name := range req.Header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-") && !slices.Contains(names, name) {
			return "", "", errors.New(name + " is not signed")
		}
	}
	var headers strings.Builder
	for _, name := range names {
		value := req.Header.Get(name)
		if name == "host" {
			value = req.Host
		}
		headers.WriteString(name + ":" + value + "\n")
	}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return hex.EncodeToString(sum[:])
	}
	mac := func(key, text string) string {
		m := hmac.New(sha256.New, []byte(key))
		m.Write([]byte(text))
		return string(m.Sum(nil))
	}
	query := strings.ReplaceAll(req.URL.Query().Encode(), "+", "%20")
	request := req.Method + "\n/\n" + query + "\n" + headers.String() + "\n" + signed + "\n" + hash(string(body))
	key := mac(mac(mac(mac(SecretKey, day), region), service), "request")
	want := mac(key, "HMAC-SHA256\n"+req.Header.Get("X-Date")+"\n"+scope+"\n"+hash(request))
	if signature != hex.EncodeToString([]byte(want)) {
		return "", "", errors.New("the signature is wrong")
	}
	return region, service, nil
}
